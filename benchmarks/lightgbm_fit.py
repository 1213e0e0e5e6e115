"""Ranks columns by the gain of one default LightGBM fit. Usage: python -m benchmarks.lightgbm_fit TABLE.csv"""

import json
import sys

import lightgbm
import pandas as pd

frame = pd.read_csv(sys.argv[1], engine="pyarrow", na_values=["?"])
decisions = frame.pop("class")
features = frame.astype({name: "category" for name, dtype in frame.dtypes.items() if dtype.kind not in "iufb"})
model = lightgbm.LGBMClassifier(importance_type="gain", verbose=-1).fit(features, decisions)
top_indices = (-model.feature_importances_).argsort()[:8]
print(json.dumps({"ranking": list(features.columns[top_indices])}))
