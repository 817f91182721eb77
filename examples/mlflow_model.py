"""An MLflow model that prepares raw rows with a fitted recipe, then predicts. MLflow saves this file as its code."""

import pickle
from pathlib import Path

import mlflow

import samefit as sf


class Prepared(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.fitted = sf.load(context.artifacts["fitted"])
        self.estimator = pickle.loads(Path(context.artifacts["estimator"]).read_bytes())

    def predict(self, context, model_input, params=None):
        return self.estimator.predict(self.fitted.to_numpy(model_input))


mlflow.models.set_model(Prepared())
