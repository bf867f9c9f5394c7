"""Folders that transformers itself writes, and its logits for them. For tests marked `heavy`."""

import math

from .families import LOGIT_GAIN


def _draw(torch, name, stored):
    """Values under which every part of a layer shows in the logits, unlike the initial ones."""
    if name.endswith("bias"):
        return torch.randn_like(stored) * 0.3
    if stored.ndim < 2 or "norm" in name:
        # A norm starts from its neutral weight, whether that is 0 or 1.
        return stored + torch.empty_like(stored).uniform_(-0.4, 0.4)
    return torch.randn_like(stored) * LOGIT_GAIN / math.sqrt(stored.shape[-1])


def save_random_folder(folder, model_type, adjust=lambda name, values: values, **settings):
    """`settings` are those of the type's config class. `adjust` may change each drawn tensor."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, stored in model.state_dict().items():
        stored.copy_(adjust(name, _draw(torch, name, stored)))
    model.save_pretrained(folder)
    return folder


def transformers_logits(folder, tokens):
    import torch
    import transformers

    # The faster forms of attention leave out Gemma 2's soft cap.
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    with torch.no_grad():
        return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()
