import shutil

import pytest
import torch
import transformers
from torch.nn import functional as F

from mvmwm_core.config import FrozenConfig, Spaces
from mvmwm_core.errors import ConfigError
from mvmwm_core.methods import Mae
from mvmwm_core.models.pretrained import Pretrained

SPACES = Spaces(224, 2, 2, 4)


def pretrained(method, frozen):
    return Pretrained(Mae(method, frozen=frozen), SPACES)


def normalised(pictures, mean, std):
    return ((pictures / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)


def test_clips_tokens_are_those_of_transformers(frozen_models):
    ours = pretrained("clip", FrozenConfig(str(frozen_models["clip"])))
    pictures, constants = torch.randint(256, (2, 224, 224, 3)), transformers.image_utils
    pixels = normalised(pictures, constants.OPENAI_CLIP_MEAN, constants.OPENAI_CLIP_STD)
    theirs = transformers.CLIPModel.from_pretrained(frozen_models["clip"]).vision_model(pixels)
    expected = theirs.last_hidden_state[:, 1:].reshape(1, 2 * 49, 16)
    torch.testing.assert_close(ours(pictures[None]), expected, atol=1e-4, rtol=0)
    assert not ours.state_dict()


def test_maes_tokens_are_unshuffled_and_pooled(frozen_models):
    ours = pretrained("mae", FrozenConfig(str(frozen_models["mae"])))
    pictures, constants = torch.randint(256, (1, 224, 224, 3)), transformers.image_utils
    pixels = normalised(pictures, constants.IMAGENET_DEFAULT_MEAN, constants.IMAGENET_DEFAULT_STD)
    theirs = transformers.ViTMAEModel.from_pretrained(frozen_models["mae"], mask_ratio=0.0)(pixels)
    grid = theirs.last_hidden_state[0, 1:][theirs.ids_restore[0]].T.reshape(16, 14, 14)
    expected = F.adaptive_avg_pool2d(grid, 7).flatten(1).T
    torch.testing.assert_close(ours(pictures[None])[0], expected, atol=1e-4, rtol=0)


def test_off_the_cpu_a_large_batch_is_encoded_in_chunks(frozen_models):
    ours = pretrained("mae", FrozenConfig(str(frozen_models["mae"]))).to("meta")
    sizes = []
    ours.model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    assert ours(torch.empty(300, 2, 224, 224, 3, device="meta")).shape == (300, 2 * 49, 16)
    assert sizes == [256, 256, 88]


def test_the_wrong_model_is_refused(frozen_models, tmp_path):
    for config, cause in (
        (FrozenConfig(str(frozen_models["clip"])), "needs a vit_mae model, not clip"),
        (FrozenConfig(str(frozen_models["mae"]), grid=5), "must divide the 14 patches"),
        (FrozenConfig(str(tmp_path / "no" / "such")), "such can't be loaded"),
        (FrozenConfig(str(tmp_path)), "has no config.json"),
        (FrozenConfig(str(frozen_models["mae"] / "model.safetensors")), "name its folder"),
    ):
        with pytest.raises(ConfigError, match=cause):
            pretrained("mae", config)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.safetensors", lambda data: data[:-100], "can't be loaded"),
        ("config.json", lambda data: data.replace(b'size": 16', b'size": 32'), "don't fit"),
    ],
)
def test_a_damaged_model_is_refused(frozen_models, tmp_path, file, damage, cause):
    path = shutil.copytree(frozen_models["mae"], tmp_path / "mae") / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ConfigError, match=cause):
        pretrained("mae", FrozenConfig(str(path.parent)))
