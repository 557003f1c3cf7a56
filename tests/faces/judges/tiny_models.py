"""Vision-language models of other architectures, small and with random weights."""

import torch
import transformers as library
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% for part in m.content %}"
    "{{ part.text if part.type == 'text' else 'IMAGE' }}{% endfor %}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
MARKS = {"image_token": "<image>", "video_token": "<video>", "boi_token": "<a>", "eoi_token": "<z>"}
TEXT = {"vocab_size": 300, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.3}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
VISION |= {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}
SIZE = {"height": 32, "width": 32}


def tiny_model(kind, folder):
    """Its tokens are bytes, so every answer is several tokens long."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    tokeniser = library.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<end>", pad_token="<pad>", extra_special_tokens=MARKS
    )
    config, processor = KINDS[kind](tokeniser)
    torch.manual_seed(0)
    library.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _llava(tokeniser):
    config = library.LlavaConfig(
        text_config={"model_type": "llama", **TEXT},
        vision_config={"model_type": "clip_vision_model", **VISION},
        image_token_index=tokeniser.image_token_id,
        vision_feature_layer=-1,
    )
    return config, library.LlavaProcessor(
        library.CLIPImageProcessor(size=SIZE, crop_size=SIZE),
        tokeniser,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE.replace("IMAGE", "<image>"),
    )


def _qwen(tokeniser):
    """An image's tokens have positions in three dimensions."""
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 100.0}
    config = library.Qwen2VLConfig(
        text_config={**TEXT, "rope_parameters": rope},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2},
        image_token_id=tokeniser.image_token_id,
        vision_start_token_id=tokeniser.boi_token_id,
    )
    return config, library.Qwen2VLProcessor(
        library.Qwen2VLImageProcessor(),
        tokeniser,
        library.Qwen2VLVideoProcessor(),
        chat_template=TEMPLATE.replace("IMAGE", "<a><image><z>"),
    )


def _gemma(tokeniser):
    """Its window is shorter than a question."""
    config = library.Gemma3Config(
        text_config={**TEXT, "head_dim": 16, "sliding_window": 24},
        vision_config=VISION,
        mm_tokens_per_image=4,
        image_token_index=tokeniser.image_token_id,
    )
    return config, library.Gemma3Processor(
        library.Gemma3ImageProcessor(size=SIZE),
        tokeniser,
        chat_template=TEMPLATE.replace("IMAGE", "<a>"),
        image_seq_length=4,
    )


KINDS = {"llava": _llava, "qwen2_vl": _qwen, "gemma3": _gemma}
