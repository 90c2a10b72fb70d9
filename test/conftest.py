import os

import pytest
from hypothesis import settings

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_STATIC_PEERS"] = ""
# Away from a lab's own robots, which are usually on a low domain.
os.environ["ROS_DOMAIN_ID"] = "83"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def frozen_models(tmp_path_factory):
    """Folders of a tiny MAE and CLIP with random weights, saved whole as the real ones are."""
    import transformers as hub

    small = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    small["num_hidden_layers"] = 1
    decoder = {f"decoder_{key}": value for key, value in small.items()}
    models = {
        "mae": hub.ViTMAEForPreTraining(hub.ViTMAEConfig(**small, **decoder)),
        "clip": hub.CLIPModel(hub.CLIPConfig(text_config=small, vision_config=small)),
    }
    folders = {method: tmp_path_factory.mktemp(f"mon {method}") for method in models}
    for method, model in models.items():
        model.save_pretrained(folders[method])
    return folders


@pytest.fixture(scope="session", autouse=True)
def _ros_home(tmp_path_factory):
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))
