"""Each quick way of computing, against the plain one."""

import copy
from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mvmwm_core.config import Spaces
from mvmwm_core.learning.compiled import WARM_UP_CALLS, CompiledParts, Graphs
from mvmwm_core.learning.dynamics import dynamics_loss
from mvmwm_core.learning.learner import Learner, NonFiniteError
from mvmwm_core.methods import METHODS
from mvmwm_core.models import onednn
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.autoencoder import patchify
from mvmwm_core.models.distributions import symlog
from mvmwm_core.models.linear import Linear, looped
from mvmwm_core.models.masking import sample_gaps, sample_kept
from mvmwm_core.settings import overlay
from sim_training.settings.resolve import preset_config

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SCHEDULED = {"lr": 3e-3, "warmup": 3, "anneal": 0.6, "muon": True}
BUSY = {
    "autoencoder": {"state_weight": 1, "keypoint_weight": 1, "decoded": 0.5},
    "world_model": {"state_weight": 1, "decoded": 0.5, "optimiser": SCHEDULED},
    "behaviour": {"target_every": 2, "starts": 0.5},
}


def with_gradients(loss, module):
    return loss, torch.autograd.grad(loss, list(module.parameters()), materialize_grads=True)


def plain_representation_loss(model, clips, kept):
    """As the paper has it: a mask token in every gap of the 288."""
    encoder, decoder = model.encoder, model.decoder
    pixels = encoder.pixels(clips["pictures"])
    projected = decoder.project(encoder.encode_clip(encoder.tokenise(pixels), kept))
    filled = decoder.mask_token.repeat(len(kept), 288, 1)
    filled[torch.arange(len(kept))[:, None], kept] = projected[:, 1:]
    tokens = [
        filled + (decoder.codes() + decoder.time[:, None, None]).flatten(0, 2),
        (decoder.mask_token + decoder.reward_code + decoder.time).expand(len(kept), -1, -1),
        projected[:, :1] + decoder.class_code,
    ]
    decoded = decoder.blocks(torch.cat(tokens, 1))
    reward = F.mse_loss(decoder.reward_head(decoded[:, 288:292])[..., 0], symlog(clips["reward"]))
    target = patchify(pixels, 16).flatten(1, 3)
    return F.mse_loss(decoder.pixel_head(decoded[:, :288]), target) + reward


@pytest.mark.parametrize("shared_views", [True, False])
@pytest.mark.parametrize("view_masking", [True, False])
def test_decoding_equal_mask_tokens_once_changes_no_loss_or_gradient(
    make_agent, clips, shared_views, view_masking
):
    changes = {"shared_views": shared_views, "view_masking": view_masking, "mask_ratio": 0.5}
    agent = make_agent(autoencoder=changes | {"decoder_depth": 2})
    model, config = agent.encoder.backbone, agent.config.autoencoder
    torch.manual_seed(1)
    kept = sample_kept(config, 2, 2, 36, torch.device("cpu"))
    torch.manual_seed(1)
    ours = with_gradients(sum(model.losses(clips).values()), model)
    plain = with_gradients(plain_representation_loss(model, clips, kept), model)
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("shared_views", [True, False])
def test_a_decoded_quarter_stands_for_every_masked_token_alike(make_agent, shared_views):
    config = make_agent(autoencoder={"decoded": 0.25, "shared_views": shared_views}).config
    kept = sample_kept(config.autoencoder, 1, 2, 36, torch.device("cpu"))
    gaps = sample_gaps(config.autoencoder, kept.expand(6000, -1), 2, 36)
    assert gaps.tokens[0].numel() == 72
    weight = torch.zeros(288).index_add(0, gaps.tokens.flatten(), gaps.weight.flatten()) / 6000
    assert weight.tolist() == pytest.approx(
        torch.ones(288).index_fill(0, kept[0], 0).tolist(), abs=0.1
    )


@pytest.mark.parametrize("in_a_loop", [False, True])
@pytest.mark.parametrize("sizes", [(70, 256, 320), (70, 320, 256), (1, 1074, 512), (6, 512, 1074)])
def test_a_large_linear_layer_on_onednn_is_pytorchs(sizes, in_a_loop):
    rows, inputs, outputs = sizes
    layer, x = Linear(inputs, outputs), torch.randn(4, rows, inputs + 1)[..., 1:].requires_grad_()
    torch.nn.init.normal_(layer.bias)
    with looped([layer] if in_a_loop else [], 4, rows):
        quick = torch.stack([layer(step) for step in x]) if in_a_loop else layer(x)
    ours, plain = (
        (y, torch.autograd.grad(y.square().mean() + y.mean(), [x, layer.weight, layer.bias]))
        for y in (quick, F.linear(x, layer.weight, layer.bias))
    )
    torch.testing.assert_close(ours, plain)


def test_onednn_takes_the_gradient_of_a_sum_which_has_no_memory_of_its_own():
    layer, x = Linear(1024, 512), torch.randn(40, 1024, requires_grad=True)
    ours, plain = (
        torch.autograd.grad(y.sum(), [x, layer.weight, layer.bias])
        for y in (layer(x), F.linear(x, layer.weight, layer.bias))
    )
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-4)


def test_onednn_works_in_this_pytorch_where_that_has_mkl():
    assert onednn.works() == torch.backends.mkl.is_available()


@pytest.mark.parametrize("changed", [None, lambda x, *_: x.new_zeros(len(x), 4)])
def test_a_pytorch_whose_private_operator_is_gone_or_wrong_still_trains(monkeypatch, changed):
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", changed)
    monkeypatch.setattr(onednn, "works", onednn.works.__wrapped__)
    layer, x = Linear(1024, 512), torch.randn(40, 1024)
    torch.testing.assert_close(layer(x), F.linear(x, layer.weight, layer.bias))


@pytest.mark.parametrize("change", ["one gradient a loop", "compiled"])
def test_the_world_models_loss_and_gradients_stay_the_same(make_agent, sequences, change):
    agent = make_agent()
    plain = copy.deepcopy(agent)
    plain.world_model.rssm.loops_share_gradients = False
    parts = CompiledParts(agent, "aot_eager").in_use() if change == "compiled" else nullcontext()

    def measure(model):
        torch.manual_seed(1)
        return with_gradients(dynamics_loss(model, agent.config.world_model, sequences)[0], model)

    with parts:
        ours = measure(agent.world_model)
    torch.testing.assert_close(ours, measure(plain.world_model), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("summary", [False, True])
def test_bfloat16_gives_float32s_losses(make_agent, clips, summary):
    agent = make_agent(autoencoder=BUSY["autoencoder"] | {"summary": summary})

    def losses(precision):
        learner = Learner(copy.deepcopy(agent), 1, 1, precision)
        torch.manual_seed(1)
        return {name: loss.item() for name, loss in learner.update_encoder(clips).items()}

    assert losses("bfloat16") == pytest.approx(losses("float32"), rel=0.03, abs=0.005)


class Tape(TorchDispatchMode):
    """Stands in for a CUDA graph: it replays the recorded operations on the recorded memory, and
    no Python. Like a graph, it refuses what would wait for the device or copy to it."""

    def __init__(self):
        super().__init__()
        self.steps, self.numbers, self.just_recorded = [], [], True

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        name = function.overloadpacket.__name__
        assert name not in ("_local_scalar_dense", "nonzero", "masked_select"), name
        # A tensor made from Python's numbers would be copied, unless it only fills another.
        if name == "lift_fresh":
            self.numbers.append(arguments[0])
        elif name != "fill_":
            assert not any(a is n for a in tree_leaves(arguments) for n in self.numbers), name
        if name.startswith("index"):
            assert all(
                i.dtype != torch.bool for i in tree_leaves(arguments[1]) if torch.is_tensor(i)
            )
        result = function(*arguments, **(keywords or {}))
        if not function.is_view:
            self.steps.append((function, arguments, keywords or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        # Recording a real graph computes nothing; recording here did.
        for function, arguments, keywords, result in [] if self.just_recorded else self.steps:
            fresh = function(*arguments, **keywords)
            for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if torch.is_tensor(old) and old is not new:
                    old.copy_(new)
        self.just_recorded = False


@pytest.fixture
def taped(monkeypatch):
    """The pool and the stream of each graph that is recorded."""
    places = []

    @contextmanager
    def record(tape, pool, stream, **_):
        places.append((pool, stream))
        with tape:
            yield

    class Stream:
        def wait_stream(self, other):
            pass

    for name, fake in {
        "CUDAGraph": Tape,
        "graph": record,
        "graph_pool_handle": object,
        "Stream": Stream,
        "current_stream": Stream,
        "stream": nullcontext,
    }.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    return places


def graphed(learner):
    learner.graphs = Graphs()
    return learner


def train(learner, clips, sequences):
    """Seven rounds on changing data; the sixth is not finite."""
    torch.manual_seed(1)
    metrics = []
    state = learner.agent.world_model.rssm.initial(2)
    action = torch.zeros(2, 4, device=learner.device)
    for number in range(7):
        scale = float("nan") if number == 5 else 1 + number
        for update, batch in (
            (learner.update_encoder, clips),
            (learner.update_control, sequences),
        ):
            batch = {key: value.to(learner.device) for key, value in batch.items()}
            with pytest.raises(NonFiniteError) if number == 5 else nullcontext():
                metrics.append(update(batch | {"reward": batch["reward"] * scale}))
        pictures = clips["pictures"][:, :, :1].to(learner.device) // (1 + number)
        is_first = torch.tensor([number == 0, number % 4 == 0], device=learner.device)
        rows = {"pictures": pictures[:, 0], "is_first": is_first, "action": action}
        state, action = learner.act(state, rows, True)
        metrics += [learner.encode(pictures), action]
    return metrics, learner.state_dict()


def test_replayed_updates_are_the_plain_ones_and_never_wait(make_agent, clips, sequences, taped):
    agent = make_agent(**BUSY)
    plain, replayed = (Learner(copy.deepcopy(agent), 6, 6, "float32") for _ in range(2))
    expected = train(plain, clips, sequences)
    torch.testing.assert_close(train(graphed(replayed), clips, sequences), expected)
    assert len(taped) == 5
    assert len(set(taped)) == 1, "graphs share memory only in one pool and on one stream"


@pytest.mark.parametrize(
    ("method", "kind"), [*((method, "rl") for method in METHODS), ("mvmwm", "bc")]
)
def test_every_method_can_be_recorded(method, kind, frozen_models, clips, sequences, taped):
    config = preset_config("debug", method=method, learner=kind)
    if method in frozen_models:
        config = overlay(config, {"frozen": {"name": str(frozen_models[method])}}, "test")
    agent = Agent(config, Spaces(96, 2, 1, 4))
    learner = graphed(Learner(agent, 6, 6, "bfloat16"))
    length = config.clip.length
    pictures = torch.randint(256, (3, 6, 1, 96, 96, 3), dtype=torch.uint8)
    rows = {"pictures": pictures[:, 0], "action": torch.zeros(3, 4), "is_first": torch.ones(3) > 0}
    for _ in range(WARM_UP_CALLS + 1):
        if "autoencoder" in learner.optimisers:
            learner.update_encoder({k: v[:, :length] for k, v in clips.items()})
        learner.update_control(sequences | {"tokens": learner.encode(pictures)})
        learner.act(agent.world_model.rssm.initial(3), rows, False)
    assert len(taped) == 3 + ("autoencoder" in learner.optimisers) + (kind == "rl")


def test_exploring_and_acting_are_two_graphs(make_agent, taped):
    learner = graphed(Learner(agent := make_agent(), 1, 1, "float32"))
    rows = {"pictures": torch.zeros(2, 1, 96, 96, 3), "action": torch.zeros(2, 4)}
    inputs = agent.world_model.rssm.initial(2), rows | {"is_first": torch.ones(2) > 0}
    calls = range(WARM_UP_CALLS + 3)
    actions = torch.stack([learner.act(*inputs, on)[1] for _ in calls for on in (False, True)])
    assert len(taped) == 2
    assert (len(actions[::2].unique(dim=0)), len(actions[1::2].unique(dim=0))) == (1, len(calls))


def test_only_the_updates_are_compiled(make_agent):
    learner, compiled = Learner(agent := make_agent(), 1, 1, "float32"), []
    learner._parts = CompiledParts(agent, lambda graph, _: compiled.append(graph) or graph.forward)
    pictures = torch.zeros(1, 1, 96, 96, 3)
    learner.encode(pictures[None])
    assert len(compiled) == 1
    rows = {"pictures": pictures.expand(5, -1, -1, -1, -1), "action": torch.zeros(5, 4)}
    learner.act(agent.world_model.rssm.initial(5), rows | {"is_first": torch.ones(5) > 0}, False)
    assert len(compiled) == 1


@needs_gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_on_a_gpu_graphs_in_one_pool_make_the_plain_updates(
    make_agent, clips, sequences, precision
):
    agent = make_agent(**BUSY).cuda()
    plain, replayed = (Learner(copy.deepcopy(agent), 6, 6, precision) for _ in range(2))
    expected, state = train(plain, clips, sequences)
    ours, our_state = train(graphed(replayed), clips, sequences)
    # A GPU adds some gradients in any order, which Adam's first steps then magnify.
    torch.testing.assert_close((ours, our_state), (expected, state), rtol=0.02, atol=0.02)


@needs_gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_on_a_gpu_the_compiled_path_is_the_plain_one(make_agent, clips, sequences, precision):
    agent = make_agent(**BUSY).cuda()
    (plain, _), (compiled, state) = (
        train(Learner(copy.deepcopy(agent), 6, 6, precision, on), clips, sequences)
        for on in (False, True)
    )
    assert state["autoencoder:updates"] == state["critic:updates"] == 6
    for ours, theirs in zip(compiled, plain, strict=True):
        if isinstance(ours, dict):
            name = "pixel" if "pixel" in ours else "feature"
            assert ours[name].item() == pytest.approx(theirs[name].item(), rel=0.1)
