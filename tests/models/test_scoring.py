import pytest
import torch

from fairseq_coopgan.models.scoring import token_log_probs


@pytest.mark.parametrize("scale", [3, 300])
@torch.no_grad()
def test_scores_equal_the_log_softmax_also_where_p_underflows(scale):
    generator = torch.Generator().manual_seed(0)
    logits = scale * torch.randn(50, 9, 40, generator=generator)
    tokens = torch.randint(40, (50, 9), generator=generator)
    expected = logits.log_softmax(2).gather(2, tokens[..., None])[..., 0] * (tokens > 3)
    torch.testing.assert_close(token_log_probs(torch.clone, logits, tokens, tokens > 3), expected)
