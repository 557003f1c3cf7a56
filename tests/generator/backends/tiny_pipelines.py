"""The presets' real pipeline classes, tiny and with random weights."""

import string

import diffusers
import torch
import transformers
from peft import LoraConfig
from peft.utils import get_peft_model_state_dict
from tokenizers import Tokenizer, models, pre_tokenizers

SPECIAL = ["<|startoftext|>", "<|endoftext|>"]
WORDS = [*SPECIAL, *string.ascii_lowercase, *(f"{c}</w>" for c in string.ascii_lowercase)]
VOCABULARY = {word: number for number, word in enumerate(WORDS)}


def tokenizer():
    return transformers.CLIPTokenizer(vocab=VOCABULARY, merges=[], model_max_length=16)


def t5_tokenizer():
    words = Tokenizer(models.WordLevel(VOCABULARY, unk_token=SPECIAL[0]))
    words.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token=SPECIAL[1], model_max_length=512
    )


def clip(kind=transformers.CLIPTextModelWithProjection):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "projection_dim": 16}
    tokens = {"vocab_size": len(WORDS), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    return kind(
        transformers.CLIPTextConfig(num_hidden_layers=2, num_attention_heads=2, **sizes, **tokens)
    )


def t5():
    config = transformers.T5Config(
        vocab_size=len(WORDS), d_model=32, d_kv=8, d_ff=16, num_layers=1, num_heads=1
    )
    return transformers.T5EncoderModel(config)


def vae(**options):
    return diffusers.AutoencoderKL(
        block_out_channels=(8,), norm_num_groups=2, scaling_factor=1.5, **options
    )


def flux():
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=1,
        joint_attention_dim=32,
        pooled_projection_dim=16,
        axes_dims_rope=(4, 4, 8),
        guidance_embeds=True,
    )
    return diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=vae(shift_factor=0.1),
        text_encoder=clip(transformers.CLIPTextModel),
        tokenizer=tokenizer(),
        text_encoder_2=t5(),
        tokenizer_2=t5_tokenizer(),
        transformer=transformer,
    )


def two_clips():
    encoders = {"text_encoder": clip(), "text_encoder_2": clip()}
    return {**encoders, "tokenizer": tokenizer(), "tokenizer_2": tokenizer()}


def sd3():
    transformer = diffusers.SD3Transformer2DModel(
        sample_size=16,
        in_channels=4,
        out_channels=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        joint_attention_dim=32,
        caption_projection_dim=16,
        pooled_projection_dim=32,
    )
    return diffusers.StableDiffusion3Pipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=vae(shift_factor=0.1),
        text_encoder_3=t5(),
        tokenizer_3=t5_tokenizer(),
        **two_clips(),
    )


def sdxl():
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(8, 8),
        layers_per_block=1,
        norm_num_groups=2,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        cross_attention_dim=32,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + 16,
    )
    scheduler = diffusers.EDMDPMSolverMultistepScheduler()
    parts = {**two_clips(), "text_encoder": clip(transformers.CLIPTextModel)}
    return diffusers.StableDiffusionXLPipeline(vae=vae(), unet=unet, scheduler=scheduler, **parts)


BUILDERS = {"flux-1-dev": flux, "stable-diffusion-3": sd3, "playground-v2-5": sdxl}


def save_pipeline(preset, folder):
    torch.manual_seed(0)
    variant = "fp16" if preset == "playground-v2-5" else None
    BUILDERS[preset]().save_pretrained(folder, variant=variant)
    return folder


def save_flux_lora(folder):
    torch.manual_seed(1)
    transformer = flux().transformer
    targets = ["to_v", "proj_out"]
    transformer.add_adapter(LoraConfig(r=4, target_modules=targets, init_lora_weights=False))
    diffusers.FluxPipeline.save_lora_weights(folder, get_peft_model_state_dict(transformer))
    return folder
