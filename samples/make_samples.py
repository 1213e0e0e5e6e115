"""Generates the synthetic sample tables.

cultures: a few laboratory tests identify the strain, and there are several reducts.
loans: the approval is an exact function of four columns.
churn: a few columns shift the probability of churn; the others are noise or redundant.
"""

import csv
import math
import random
from pathlib import Path

LABELS_BY_COLUMN = {
    "history": ["clean", "late", "default"],
    "employment": ["salaried", "freelance", "unemployed"],
    "collateral": ["yes", "no"],
    "region": ["north", "south", "east", "west"],
    "channel": ["branch", "web", "phone"],
    "purpose": ["car", "home", "study"],
}
TEST_PRICES = {
    "lactose": 2,
    "sucrose": 2,
    "mannitol": 3,
    "citrate": 4,
    "urease": 5,
    "indole": 4,
    "motility": 9,
    "oxidase": 1,
    "nitrate": 6,
    "gelatin": 12,
    "sulfide": 3,
    "lysine": 7,
}


def generate_cultures(row_count: int, rng: random.Random) -> list[dict[str, object]]:
    """Return `row_count` rows. For each strain, most tests have a fixed result and the others a random one."""
    outcomes = [["positive"], ["negative"], ["positive", "negative"]]
    strains = {name: {test: rng.choices(outcomes, [3, 3, 1])[0] for test in TEST_PRICES} for name in "ABCDEFGH"}
    rows: list[dict[str, object]] = []
    for number in range(1, row_count + 1):
        strain = rng.choice(list(strains))
        results = {test: rng.choice(options) for test, options in strains[strain].items()}
        rows.append({"id": f"S{number:03}", **results, "strain": strain})
    return rows


def generate_loan(number: int, rng: random.Random) -> dict[str, object]:
    """Return the loan application with the ID `number`."""
    row = {name: rng.choice(values) for name, values in LABELS_BY_COLUMN.items()}
    income = rng.choice([10_000, 110_000]) if number % 20 == 0 else rng.randrange(10_000, 110_001, 100)
    score = (income > 40_000) + (income > 70_000) + (row["collateral"] == "yes")
    score += {"clean": 2, "late": 1, "default": -1}[row["history"]]
    score -= 2 * (row["employment"] == "unemployed")
    age = "" if rng.random() < 0.05 else rng.randint(19, 74)
    card = "gold" if row["history"] == "clean" else "basic"
    approved = "yes" if score >= 2 else "no"
    return {"id": f"L{number:04}", "income": income, "age": age, **row, "card": card, "approved": approved}


def generate_customer(number: int, rng: random.Random) -> dict[str, object]:
    """Return the customer with the ID `number`. A logistic model determines `churned`."""
    contract = rng.choices(["monthly", "one-year", "two-year"], [5, 3, 2])[0]
    months = rng.randint(1, 72)
    support_calls = min(int(rng.expovariate(0.5)), 9)
    monthly_fee = round(rng.uniform(20, 110), 2)

    log_odds = {"monthly": -1.6, "one-year": -3.6, "two-year": -4.6}[contract]
    if months <= 12:
        log_odds += 2.6
    if support_calls >= 4:
        log_odds += 3.8
    if contract == "monthly" and monthly_fee > 80:
        log_odds += 2.8
    has_churned = rng.random() < 1 / (1 + math.exp(-log_odds))

    return {
        "id": f"C{number:04}",
        "age": "" if rng.random() < 0.04 else rng.randint(18, 85),
        "region": rng.choice(LABELS_BY_COLUMN["region"]),
        "channel": rng.choice(LABELS_BY_COLUMN["channel"]),
        "contract": contract,
        "months": months,
        "invoices": max(1, months - rng.randint(0, 1)),
        "monthly_fee": monthly_fee,
        "payment": rng.choice(["card", "debit", "transfer"]),
        "paperless": rng.choice(["yes", "no"]),
        "devices": rng.randint(1, 6),
        "data_gb": round(rng.lognormvariate(2.5, 0.8), 1),
        "call_minutes": rng.randint(0, 900),
        "support_calls": support_calls,
        "newsletter": rng.choice(["yes", "no"]),
        "churned": "yes" if has_churned else "no",
    }


def write_sample(file_name: str, rows: list[dict[str, object]]) -> None:
    """Write `rows` as the CSV file `file_name` in the directory of this script."""
    with Path(__file__).with_name(file_name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    rng = random.Random(1)
    write_sample("loans.csv", [generate_loan(number, rng) for number in range(1, 601)])
    write_sample("loans-new.csv", [generate_loan(number, rng) for number in range(601, 641)])
    rng = random.Random(2)
    write_sample("churn.csv", [generate_customer(number, rng) for number in range(1, 3001)])
    write_sample("churn-new.csv", [generate_customer(number, rng) for number in range(3001, 3501)])
    # With this seed, the greedy reduct is larger than the minimum.
    write_sample("cultures.csv", generate_cultures(400, random.Random(199)))
    write_sample("test-prices.csv", [{"test": test, "price": price} for test, price in TEST_PRICES.items()])
