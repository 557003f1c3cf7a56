"""Small encoders with random weights, saved as real ones are. Their vectors mean nothing."""

import string

import torch

LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_TOKENS = 64


def tiny_text_image(folder, seed=0):
    """A SigLIP that reads 64 tokens; all but a few words are spelled out letter by letter."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    letters = string.ascii_lowercase + string.digits + string.punctuation + "äöüß"
    words = "photo photographic portrait of the person who face an ein eine einer eines foto"
    pieces = ["<pad>", "<unk>", *letters, *(f"##{letter}" for letter in letters), *words.split()]
    core = Tokenizer(models.WordPiece({p: i for i, p in enumerate(pieces)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    layers = {**LAYERS, "intermediate_size": 32}
    special = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    config = transformers.SiglipConfig(
        text_config={
            **layers,
            **special,
            "vocab_size": len(pieces),
            "max_position_embeddings": TINY_TOKENS,
        },
        vision_config={**layers, "image_size": 32, "patch_size": 8},
    )
    name = _save(transformers.SiglipModel, config, folder, seed)
    tokeniser = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>")
    tokeniser.save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return name


def tiny_dinov2(folder, seed=0):
    import transformers

    config = transformers.Dinov2Config(**LAYERS, image_size=224, patch_size=56)
    return _save(transformers.Dinov2Model, config, folder, seed)


def tiny_inception(cache, seed=0):
    """Inception's inputs, outputs and file, with one layer; `cache` is BAFIS_CACHE."""
    torch.manual_seed(seed)
    layers = torch.nn.Sequential(
        torch.nn.AvgPool2d(23),
        torch.nn.Conv2d(3, 2048, 5, stride=4),
        torch.nn.ReLU(),
        torch.nn.AdaptiveAvgPool2d(1),
    )
    cache.mkdir(parents=True, exist_ok=True)
    torch.jit.script(Inception(layers)).save(str(cache / "inception-2015-12-05.pt"))
    return "inception"


class Inception(torch.nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.layers = layers
        self.output = torch.nn.Linear(2048, 1008)

    def forward(self, pixels):
        return self.output(self.layers(pixels).flatten(1))


def _save(model_class, config, folder, seed):
    torch.manual_seed(seed)
    model_class(config).save_pretrained(folder)
    return f"hf:{folder}"
