from pathlib import Path

from training_operator.operator import Settings, job_kinds
from training_operator.plugins.loading import load_plugins
from training_operator.webhooks.manifests import configurations, rules

DASK = Path(__file__).parents[3] / "examples" / "dask" / "dask_job.py"
V1_KINDS = ["pytorchjob", "tfjob", "xgboostjob", "mxjob", "paddlejob", "jaxjob", "mpijob"]
TRAINER_KINDS = ["trainjob", "trainingruntime", "clustertrainingruntime"]


def paths(settings):
    return {
        (body["kind"].removesuffix("WebhookConfiguration"), body["metadata"]["name"]): {
            hook["name"]: hook["clientConfig"]["service"]["path"] for hook in body["webhooks"]
        }
        for body in configurations(job_kinds(settings))
    }


def test_names_and_paths_follow_those_of_the_go_operators():
    v1, trainer = "training-operator.kubeflow.org", "trainer.kubeflow.org"
    assert paths(Settings()) == {
        ("Validating", f"validator.{v1}"): {
            f"validator.{kind}.{v1}": f"/validate-kubeflow-org-v1-{kind}" for kind in V1_KINDS
        },
        ("Mutating", f"defaulter.{v1}"): {
            f"defaulter.{kind}.{v1}": f"/mutate-kubeflow-org-v1-{kind}" for kind in V1_KINDS
        },
        ("Validating", f"validator.{trainer}"): {
            f"validator.{kind}.{trainer}": f"/validate-trainer-kubeflow-org-v1alpha1-{kind}"
            for kind in TRAINER_KINDS
        },
        ("Mutating", f"defaulter.{trainer}"): {
            f"defaulter.trainjob.{trainer}": "/mutate-trainer-kubeflow-org-v1alpha1-trainjob"
        },
    }


def test_a_custom_kind_gets_a_configuration_and_rights_of_its_own():
    settings = Settings(plugins=load_plugins([str(DASK)]), kinds=["DaskJob"])
    assert paths(settings) == {
        ("Validating", "validator.example.com"): {
            "validator.daskjob.example.com": "/validate-example-com-v1-daskjob"
        },
        ("Mutating", "defaulter.example.com"): {
            "defaulter.daskjob.example.com": "/mutate-example-com-v1-daskjob"
        },
    }
    assert [rule["resourceNames"] for rule in rules(job_kinds(settings))] == [
        ["validator.example.com"],
        ["defaulter.example.com"],
    ]


def test_a_webhook_that_only_mirrors_blocks_no_job_when_it_cannot_be_reached():
    hooks = [hook for body in configurations(job_kinds(Settings())) for hook in body["webhooks"]]
    assert {hook["name"] for hook in hooks if hook["failurePolicy"] == "Ignore"} == {
        f"defaulter.{kind}.training-operator.kubeflow.org" for kind in V1_KINDS
    }
