"""The estimators, against PySpark's own and scikit-learn's."""

import json
import subprocess
import sys

import numpy as np
import pytest
from pyspark.ml import Pipeline, classification, clustering, feature, regression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.linalg import Matrices, Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from sklearn import linear_model

from spark_collectives import ml
from support import driver_environment

pytestmark = pytest.mark.classic

ROWS, WIDTH = 300, 5
RANDOM = np.random.default_rng(18)
CLUSTERS = RANDOM.integers(3, size=ROWS)
X = RANDOM.normal(size=(ROWS, WIDTH)) * [1, 2, 0.5, 1, 3] * (RANDOM.random((ROWS, WIDTH)) < 0.7)
X[:, 0] += 30 * CLUSTERS
MARGINS = X[:, 1:] @ RANDOM.normal(size=(WIDTH - 1, 3)) / 3 + RANDOM.gumbel(size=(ROWS, 3))
LABELS = {"amount": MARGINS[:, 0], "kind": MARGINS.argmax(axis=1), "flag": MARGINS[:, 1] > 0.5}
WEIGHTS = RANDOM.uniform(0.2, 2, ROWS)

LOAD_WITHOUT_THE_PLUGIN = """
import json, sys
from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
loader = spark._jvm.Thread.currentThread().getContextClassLoader()
assert loader.getResource("io/sparkcollectives/CollectivesPlugin.class") is None
rows = spark.createDataFrame(json.loads(sys.argv[2]), ["x1", "x4"])
predicted = PipelineModel.load(sys.argv[1]).transform(rows.coalesce(1)).collect()
print(json.dumps([row.probability[1] for row in predicted]))
"""


@pytest.fixture(scope="module")
def rows(spark):
    """Cached rows, whose vectors are dense or sparse."""
    data = [
        (
            Vectors.dense(x) if x.all() else Vectors.sparse(WIDTH, np.flatnonzero(x), x[x != 0]),
            *map(float, (x[1], x[4], WEIGHTS[i], *(labels[i] for labels in LABELS.values()))),
        )
        for i, x in enumerate(X)
    ]
    names = ["features", "x1", "x4", "weight", *LABELS]
    frame = spark.createDataFrame(spark.sparkContext.parallelize(data, 1), names).cache()
    yield frame
    frame.unpersist()


def scikit_logistic(features, labels, weights, penalty):
    """Its releases name the penalty differently. All weigh the default against the rows' sum."""
    scaled = weights / weights.sum() / max(penalty, 1e-14)
    estimator = linear_model.LogisticRegression(tol=1e-10, solver="newton-cg")
    return estimator.fit(features, labels, sample_weight=scaled)


def both(rows, theirs, **params):
    model = getattr(ml, theirs.__name__)(ranks=2, **params).fit(rows)
    expected = theirs(**params).fit(rows)
    assert type(model) is type(expected)
    assert model.explainParams().replace(model.uid, expected.uid) == expected.explainParams()
    return model, expected


@pytest.mark.parametrize(
    "params",
    [
        {"labelCol": "kind", "regParam": 0.02, "elasticNetParam": 0.5, "weightCol": "weight"},
        pytest.param(
            {
                "labelCol": "flag",
                "lowerBoundsOnCoefficients": Matrices.dense(1, WIDTH, [0] * WIDTH),
            },
            marks=pytest.mark.soak,
        ),
    ],
)
def test_logistic_regression_is_mllibs(rows, params):
    model, expected = both(rows, classification.LogisticRegression, maxIter=4, **params)

    assert model.coefficientMatrix.toArray() == pytest.approx(expected.coefficientMatrix.toArray())
    assert model.summary.objectiveHistory == pytest.approx(expected.summary.objectiveHistory)


def test_linear_regression_is_mllibs(rows):
    params = {"labelCol": "amount", "regParam": 0.1, "elasticNetParam": 0.5, "maxIter": 8}
    model, expected = both(rows, regression.LinearRegression, **params)

    assert model.coefficients.toArray() == pytest.approx(expected.coefficients.toArray())
    assert model.summary.r2 == pytest.approx(expected.summary.r2)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.soak) for n in range(2, 8))]
)
def test_regressions_take_mllibs_steps_on_random_params_and_rows(rows, seed):
    random = np.random.default_rng(seed)
    some = rows.sample(random.uniform(0.4, 1), seed=seed)
    params = {
        "regParam": 10 ** random.uniform(-3, -1),
        "elasticNetParam": float(random.choice([0, 0.5, 1])),
        "fitIntercept": bool(random.integers(2)),
        "standardization": bool(random.integers(2)),
        "weightCol": str(random.choice(["weight", ""])),
        "maxIter": 3,
        # These two only tune MLlib's jobs.
        "aggregationDepth": int(random.integers(2, 4)),
        "maxBlockSizeInMB": random.uniform(0.5, 2),
    }
    if seed % 2:
        label = str(random.choice(["flag", "kind"]))
        model, expected = both(some, classification.LogisticRegression, labelCol=label, **params)
        found, wanted = model.coefficientMatrix, expected.coefficientMatrix
    else:
        params["solver"] = str(random.choice(["normal", "l-bfgs"]))
        model, expected = both(some, regression.LinearRegression, labelCol="amount", **params)
        found, wanted = model.coefficients, expected.coefficients
        assert model.summary.r2 == pytest.approx(expected.summary.r2)

    assert found.toArray() == pytest.approx(wanted.toArray())
    assert model.summary.objectiveHistory == pytest.approx(expected.summary.objectiveHistory)


def test_kmeans_finds_mllibs_clusters(rows):
    model, expected = both(rows, clustering.KMeans, k=3, seed=1, weightCol="weight")

    found, wanted = (np.array(sorted(map(list, m.clusterCenters()))) for m in (model, expected))
    assert found == pytest.approx(wanted)
    assert model.summary.trainingCost == pytest.approx(expected.summary.trainingCost)


def test_pca_finds_mllibs_axes(rows):
    model, expected = both(rows, feature.PCA, k=2, inputCol="features", outputCol="axes")

    assert abs(model.pc.toArray().T @ expected.pc.toArray()) == pytest.approx(np.eye(2), abs=1e-9)
    assert model.explainedVariance.toArray() == pytest.approx(expected.explainedVariance.toArray())


@pytest.mark.parametrize("penalty", [0, 0.05])
@pytest.mark.parametrize("label", ["flag", "kind"])
def test_logistic_regression_is_scikit_learns(rows, label, penalty):
    params = {"regParam": penalty, "standardization": False, "tol": 1e-9, "weightCol": "weight"}
    model = ml.LogisticRegression(labelCol=label, **params).setRanks(2).fit(rows)

    expected = scikit_logistic(X, LABELS[label], WEIGHTS, penalty)
    assert model.coefficientMatrix.toArray() == pytest.approx(expected.coef_, abs=1e-5)
    assert model.interceptVector.toArray() == pytest.approx(expected.intercept_, abs=1e-5)


@pytest.mark.parametrize(("solver", "penalty"), [("normal", 0), ("normal", 0.3), ("l-bfgs", 0.3)])
def test_linear_regression_is_scikit_learns(rows, solver, penalty):
    params = {"regParam": penalty, "standardization": False, "tol": 1e-9, "solver": solver}
    model = ml.LinearRegression(labelCol="amount", **params).setRanks(2).fit(rows)

    # MLlib divides the penalty by the labels' standard deviation.
    spread = LABELS["amount"].std(ddof=0 if solver == "normal" else 1)
    expected = linear_model.Ridge(alpha=penalty * ROWS / spread).fit(X, LABELS["amount"])
    assert model.coefficients.toArray() == pytest.approx(expected.coef_, abs=1e-6)
    assert model.intercept == pytest.approx(expected.intercept_, abs=1e-6)


def test_a_saved_pipeline_keeps_our_estimators_and_their_ranks(spark, tmp_path):
    stages = [getattr(ml, name)().setParams(ranks=2) for name in ml.__all__]
    Pipeline(stages=stages).save(str(tmp_path / "pipeline"))
    stages[0].save(str(tmp_path / "alone"))

    loaded = Pipeline.load(str(tmp_path / "pipeline")).getStages()

    assert [(type(s), s.uid, s.getRanks()) for s in loaded] == [(type(s), s.uid, 2) for s in stages]
    assert type(stages[0]).load(str(tmp_path / "alone")).getRanks() == 2


def test_a_cross_validated_pipeline_predicts_without_the_plugin(rows, tmp_path):
    estimator = ml.LogisticRegression(featuresCol="pair", labelCol="flag").setRanks(2)
    assembler = feature.VectorAssembler(inputCols=["x1", "x4"], outputCol="pair")
    validated = CrossValidator(
        estimator=Pipeline(stages=[assembler, estimator]),
        estimatorParamMaps=ParamGridBuilder()
        .baseOn({estimator.elasticNetParam: 1.0})
        .addGrid(estimator.regParam, [10.0, 0.0])
        .build(),
        evaluator=BinaryClassificationEvaluator(labelCol="flag"),
        numFolds=2,
        parallelism=2,
    ).fit(rows.select("x1", "x4", "flag"))
    validated.bestModel.save(str(tmp_path / "best"))

    pairs = X[:, [1, 4]]
    arguments = [str(tmp_path / "best"), json.dumps(pairs[:5].tolist())]
    command = [sys.executable, "-c", LOAD_WITHOUT_THE_PLUGIN, *arguments]
    printed = subprocess.check_output(command, env=driver_environment())

    expected = scikit_logistic(pairs, LABELS["flag"], np.ones(ROWS), 0)
    found = json.loads(printed.splitlines()[-1])
    assert found == pytest.approx(expected.predict_proba(pairs[:5])[:, 1], abs=1e-4)


def test_a_connect_session_is_refused(monkeypatch):
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")

    with pytest.raises(NotImplementedError, match="do not work over Spark Connect"):
        ml.KMeans()
