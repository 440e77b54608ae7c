"""Each loss on a case small enough to work out on paper, and fast forms against obvious ones."""

from math import e, exp, log

import numpy as np
import pytest
import torch
from scipy.sparse import coo_array
from torch import tensor

from onehop.training.adversarial import adversarial_shift
from onehop.training.contrast import contrast_loss
from onehop.training.layers import Dense, Mlp
from onehop.training.losses import divergence, mix, similarity_loss
from onehop.training.methods.adagmlp import AdaGmlp, boost
from onehop.training.teachers.rrgnn import pair_loss


def dense(weight):
    layer = Dense(*np.shape(weight))
    layer.weight.data = tensor(weight)
    return layer


def test_distillation_puts_the_teacher_first():
    # KL((1/2, 1/2) || (1/4, 3/4)) = ln(4/3) / 2, and KL((1, 0) || (1/4, 3/4)) = ln 4.
    found = divergence(tensor([[0.5, 0.5], [1, 0]]), tensor([[0, log(3)]] * 2))
    assert found.tolist() == pytest.approx([log(4 / 3) / 2, log(4)])


def test_similarity_is_the_mean_squared_gap_between_gram_matrices():
    # G G^T = [[1, 0], [0, 4]] and U U^T = [[1, 1], [1, 1]] differ by 0, 1, 1 and 3.
    g, u = tensor([[1.0, 0], [0, 2]]), tensor([[1.0], [1]])
    assert similarity_loss(g, u, unit=False) == pytest.approx(11 / 4)
    assert similarity_loss(g, 7 * u, unit=True) == pytest.approx(2 / 4)


def test_three_nodes_mix_in_nested_shares():
    # 1/2 * 8 + 1/2 * (1/4 * 16 + 3/4 * 32) = 18
    partners = [tensor([1, 2, 0]), tensor([2, 0, 1])]
    shares = tensor([0.5, 0.25]).view(2, 1, 1)
    assert mix(tensor([[8.0], [16], [32]]), partners, shares)[0] == 18


def test_mixing_first_layer_outputs_is_mixing_features():
    x, layer = torch.randn(5, 4), Dense(4, 3)
    layer.bias.data += 1
    partners, shares = [torch.randperm(5), torch.randperm(5)], torch.rand(2, 5, 1)
    torch.testing.assert_close(mix(layer(x), partners, shares), layer(mix(x, partners, shares)))


Z = tensor([[1.0, 0], [2, 0], [0, 3]])
G = coo_array(np.array([[0.5, 0.25, 0], [0.25, 0.5, 0], [0, 0, 1]], np.float32))


def test_contrast_skips_a_node_with_no_neighbor_in_the_batch():
    # Nodes 0 and 1 have cosine 1 with each other and 0 with node 2.
    assert contrast_loss(Z, G, 0.5, exclude_self=True) == pytest.approx(-log(0.25 * e**2 / (e**2 + 1)))


def test_the_reference_form_of_contrast_keeps_the_node_itself():
    linked, alone = -log((0.5 + 0.25 * e) / (1 + e + 1)), -log(1 / 3)
    assert contrast_loss(Z, G, 1, exclude_self=False) == pytest.approx((2 * linked + alone) / 3)


@pytest.mark.parametrize("exclude_self", [True, False])
@pytest.mark.parametrize(("nodes", "tolerance"), [(9, 1e-5), (300, 0.02)])
def test_the_written_out_gradient_of_contrast_is_autograds(exclude_self, nodes, tolerance):
    torch.manual_seed(0)
    z = torch.randn(nodes, 4, requires_grad=True)
    g = torch.rand(nodes, nodes) * (torch.rand(nodes, nodes) < 2 / nodes) + torch.eye(nodes)
    unit, others = z / z.norm(dim=1, keepdim=True), 1 - torch.eye(nodes)
    powers = (2 * (unit @ unit.T) * others).exp() * (others if exclude_self else 1)
    shares = (g * powers).sum(1) / powers.sum(1)
    (expected,) = torch.autograd.grad(-shares[shares > 0].log().mean(), z)
    (found,) = torch.autograd.grad(contrast_loss(z, coo_array(g.numpy()), 0.5, exclude_self), z)
    assert (found - expected).norm() < tolerance * expected.norm()


def test_the_adversary_moves_each_feature_uphill_and_no_further_than_epsilon():
    # With W = diag(1, -1) and the loss sum(h), five steps of 1/8 from within +-1/2 end between 1/8 and 1/2.
    shift = adversarial_shift(torch.zeros(200, 2), tensor([[1.0, 0], [0, -1]]), torch.sum, 0.5)
    assert 0.125 <= shift.min() < 0.15
    assert shift.max() == 0.5


def test_boosting_raises_the_weight_of_nodes_that_a_student_gets_wrong():
    # e = (0, 1/2), so E = 1/4, a = ln 3, and the weights become 1 : sqrt 3.
    say, weights = boost(tensor([0.5, 0.5]), tensor([0, log(2) / 4]), beta=4)
    assert say == pytest.approx(log(3))
    assert weights.tolist() == pytest.approx([1 / (1 + 3**0.5), 3**0.5 / (1 + 3**0.5)])


def test_a_student_that_is_mostly_wrong_has_no_say():
    assert boost(tensor([0.5, 0.5]), tensor([9.0, 9]), beta=4)[0] == pytest.approx(0)


def test_alignment_compares_clean_and_masked_passes():
    # Clean: hidden 1, logits (1, 0). With every feature masked: hidden 0, logits (0, 0).
    member = Mlp(1, 1, 2, dropout=0)
    member.first, member.later[0] = dense([[1.0]]), dense([[1.0, 0]])
    settings = AdaGmlp(labels=0.5, masking=1, output_alignment=0.25)
    clean = np.array([1, 0]) - log(1 + exp(1))
    expected = 0.5 * -clean[0] + 0.25 * np.mean((clean + log(2)) ** 2) + 0.75 * 1
    found = settings.group_loss(member, tensor([[1.0]]), tensor([0]), torch.ones(2))
    assert found.item() == pytest.approx(expected)


def test_the_pair_loss_reads_similarity_from_absolute_gaps():
    # The gaps (2, 1) and (1, 0) read as 4 and 1, against cosines of 1 and 0.
    hidden, pairs = tensor([[0.0, 1], [2, 0], [1, 1]]), np.array([[0, 1], [2, 0]])
    assert pair_loss(dense([[1.0], [2]]), hidden, pairs, tensor([1.0, 0])).item() == pytest.approx(5)
