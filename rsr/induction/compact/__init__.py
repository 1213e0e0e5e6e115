"""Induction of a short, ordered rule list that generalizes to new rows. The entry point is `learn_rule_list`."""
