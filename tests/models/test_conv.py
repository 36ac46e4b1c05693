import numpy as np
import torch
import torch.nn.functional as F

from fairseq_coopgan.models.conv import FILTERS, ConvDiscriminator, ConvFeatures

PAD, EOS = 1, 2


def make():
    torch.manual_seed(0)
    discriminator = ConvDiscriminator(ConvFeatures(30, dim=4), EOS, PAD).double().eval()
    torch.nn.init.normal_(discriminator.head.weight)
    tokens = torch.randint(3, 30, (4, 24))
    tokens[torch.arange(24) >= torch.tensor([[24], [1], [9], [21]])] = PAD
    return discriminator, tokens


def test_features_are_those_of_torchs_convolutions_on_each_row_alone():
    discriminator, tokens = make()
    body = discriminator.body
    for row, found in zip(tokens, body.of_texts(tokens, tokens != PAD), strict=True):
        x, peaks = body.embed(row[row != PAD]).t()[None], []
        for size, layer in zip(FILTERS, body.filters, strict=True):
            kernel = layer.weight.unflatten(1, (size, -1)).transpose(1, 2)
            fits = size <= x.shape[2]
            peaks.append(
                F.conv1d(x, kernel, layer.bias)[0].relu().amax(1) if fits else 0 * layer.bias
            )
        peaks = torch.cat(peaks)
        gate, new = body.highway(peaks).chunk(2)
        torch.testing.assert_close(
            found, gate.sigmoid() * new.relu() + (1 - gate.sigmoid()) * peaks
        )


def test_features_of_prefixes_are_those_of_the_cut_texts():
    discriminator, tokens = make()
    found = discriminator.body.of_prefixes(tokens, tokens != PAD)
    for length in range(1, 25):
        cut = tokens[:, :length]
        torch.testing.assert_close(
            found[:, length - 1], discriminator.body.of_texts(cut, cut != PAD)
        )


@torch.no_grad()
def test_verdicts_cover_the_prompt():
    discriminator, tokens = make()
    prompts, inputs = [np.array([5, 6]), np.array([], int)], np.array([0, 1, 1, 0])
    found = discriminator.verdicts(None, inputs, tokens.numpy(), prompts)
    for verdict, index, row in zip(found, inputs, tokens, strict=True):
        text = torch.cat([torch.from_numpy(prompts[index]), row[row != PAD]])[None]
        torch.testing.assert_close(verdict, discriminator(None, text, text != PAD)[0, 0])


@torch.no_grad()
def test_tables_change_no_feature():
    discriminator, tokens = make()
    for cut in (tokens, tokens[:, :7]):
        expected = discriminator.body.of_texts(cut, cut != PAD)
        with discriminator.reading(10_000):
            discriminator.body.filters[3].weight.neg_()  # only the product would notice
            torch.testing.assert_close(discriminator.body.of_texts(cut, cut != PAD), expected)
        assert not torch.allclose(discriminator.body.of_texts(cut, cut != PAD), expected)


def test_the_papers_size_has_1720_features():
    assert ConvFeatures(5, dim=100).width == 1720
