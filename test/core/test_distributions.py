import numpy as np
import pytest
import torch
from scipy import stats
from torch.distributions import Categorical, Normal, kl_divergence

from mvmwm_core.config import MlpConfig
from mvmwm_core.models import latents
from mvmwm_core.models.distributions import (
    OneHot,
    TanhNormal,
    TruncatedNormal,
    one_hot_sample,
    symexp,
    symlog,
)
from mvmwm_core.models.heads import CategoricalActor, TanhActor, TruncatedActor

CASES = [(0.0, 1.0), (0.3, 0.1), (-0.9, 0.5), (1.0, 0.1), (-1.0, 1.0)]


def scipy_normal(loc, std):
    return stats.truncnorm((-1 - loc) / std, (1 - loc) / std, loc, std)


@pytest.mark.parametrize(("loc", "std"), CASES)
def test_the_truncated_normal_is_scipys(loc, std):
    ours = TruncatedNormal(torch.full((5000, 1), loc), torch.full((5000, 1), std))
    theirs = scipy_normal(loc, std)
    points = torch.linspace(-1, 1, 5000)
    inside = points.double().numpy().clip(-1 + 1e-12, 1 - 1e-12)
    assert ours.log_prob(points[:, None]).numpy() == pytest.approx(theirs.logpdf(inside), abs=1e-3)
    assert ours.entropy()[0].item() == pytest.approx(theirs.entropy(), abs=1e-5)
    assert stats.kstest(ours.sample().flatten(), theirs.cdf).pvalue > 0.001


def test_samples_carry_the_gradient_of_the_mean():
    loc, std = torch.tensor(0.6, requires_grad=True), torch.tensor(0.5, requires_grad=True)
    TruncatedNormal(loc.expand(200_000, 1), std.expand(200_000, 1)).sample().mean().backward()
    for tensor, (a, b) in ((loc, (1e-4, 0)), (std, (0, 1e-4))):
        slope = scipy_normal(0.6 + a, 0.5 + b).mean() - scipy_normal(0.6 - a, 0.5 - b).mean()
        assert tensor.grad.item() == pytest.approx(slope / 2e-4, abs=0.01)


def test_kl_balance_keeps_the_value_and_splits_the_gradient():
    q, p = torch.randn(2, 5, 3, 4, requires_grad=True)
    plain = kl_divergence(Categorical(logits=q), Categorical(logits=p)).sum(-1)
    balanced = latents.balanced_kl(latents.Categorical(4), q, p, 0.8)
    torch.testing.assert_close(balanced, plain)
    plain_q, plain_p = torch.autograd.grad(plain.sum(), (q, p))
    ours_q, ours_p = torch.autograd.grad(balanced.sum(), (q, p))
    torch.testing.assert_close(ours_q, 0.2 * plain_q)
    torch.testing.assert_close(ours_p, 0.8 * plain_p)


def test_one_hot_samples_follow_the_probabilities_and_pass_their_gradient():
    logits = torch.tensor([0.0, 1.0, -2.0, 0.5], requires_grad=True)
    samples = one_hot_sample(logits.expand(50_000, 4))
    assert set(samples.unique().tolist()) == {0, 1}
    assert (samples.sum(-1) == 1).all()
    torch.testing.assert_close(samples.mean(0), logits.softmax(0), atol=0.01, rtol=0)
    (ours,) = torch.autograd.grad(samples[:, 1].mean(), logits)
    torch.testing.assert_close(ours, torch.autograd.grad(logits.softmax(0)[1], logits)[0])


def test_symlog():
    x = torch.tensor([1 - np.e, 0.0, np.e**2 - 1])
    torch.testing.assert_close(symlog(x), torch.tensor([-1.0, 0.0, 2.0]))
    torch.testing.assert_close(symexp(symlog(x)), x)


def test_a_saturated_command_can_be_unlearned_only_by_its_logit():
    actor = TruncatedActor(4, 1, MlpConfig(4, 1))
    actor.loc.bias.data.fill_(-12)
    slopes = [
        torch.autograd.grad(actor.cloning_loss(torch.zeros(4), torch.ones(1), w), actor.loc.bias)[0]
        for w in (0.0, 3.0)
    ]
    assert torch.cat(slopes).tolist() == pytest.approx([0, 3 * (-1 - 1)], abs=1e-4)


def test_the_gaussian_latent_is_pytorchs_normal():
    q, p = torch.randn(2, 5, 3, 2)
    normal_q, normal_p = (Normal(s[..., 0], s[..., 1].exp().log1p() + 0.1) for s in (q, p))
    latent = latents.Gaussian()
    expected = kl_divergence(normal_q, normal_p).sum(-1)
    torch.testing.assert_close(latents.balanced_kl(latent, q, p, None), expected)
    assert latent.draw(q, sample=False).equal(normal_q.mean)
    samples = latent.draw(q.expand(20_000, -1, -1, -1), sample=True)
    torch.testing.assert_close(samples.std(0), normal_q.stddev, rtol=0.03, atol=0)


def test_the_tanh_normals_entropy_is_that_of_its_samples():
    policy = TanhNormal(torch.full((100_000, 1), 0.4), torch.full((100_000, 1), 0.7))
    measured = stats.differential_entropy(policy.sample().flatten().double().numpy())
    assert policy.entropy().mean().item() == pytest.approx(measured, abs=0.02)


def test_dreamers_actor_starts_with_a_deviation_of_five():
    policy = TanhActor(4, 2, MlpConfig(4, 1))(torch.zeros(4))
    assert policy.std.tolist() == pytest.approx([5, 5], abs=1e-3)


def test_the_categorical_actor():
    logits = torch.tensor([0.0, 1.0, -2.0])
    assert OneHot(logits).entropy().item() == pytest.approx(stats.entropy(logits.exp()))
    chosen = OneHot(logits).loc.expand(30_000, 3)
    explored = CategoricalActor(1, 3, MlpConfig(1, 1)).perturb(chosen, 0.3)
    assert explored.mean(0).tolist() == pytest.approx([0.1, 0.8, 0.1], abs=0.01)
