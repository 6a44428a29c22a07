"""Tiny configs of each family of decoders, at sizes that fit no vector and no tile."""

COMMON = {
    "vocab_size": 211,
    "hidden_size": 42,
    "intermediate_size": 53,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "num_key_value_heads": 1,
    "max_position_embeddings": 160,
    # Large enough that a model without weights attends to some tokens more than to others.
    "initializer_range": 0.15,
    "bos_token_id": None,
    "eos_token_id": None,
}

# Some spell RoPE as Transformers 4 does, and some as Transformers 5 does.
CHANGES = {
    "llama": {
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "head_dim": 18,
        "tie_word_embeddings": True,
        "pad_token_id": 2,
        "rope_theta": 500.0,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    },
    "llama, biases": {
        "num_key_value_heads": 3,
        "attention_bias": True,
        "mlp_bias": True,
        "hidden_act": "gelu",
        "rms_norm_eps": 0.01,
        "rope_scaling": {"type": "linear", "factor": 2.5},
    },
    "mistral": {"sliding_window": 11, "head_dim": 10},
    "qwen2": {
        "use_sliding_window": True,
        "sliding_window": 70,
        "max_window_layers": 1,
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 300.0,
            "factor": 4.0,
            "beta_fast": 4.0,
            "original_max_position_embeddings": 40,
        },
    },
    "qwen3": {
        "head_dim": 22,
        "attention_bias": True,
        "use_sliding_window": True,
        "sliding_window": 19,
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    },
    "olmo": {"clip_qkv": 1.25},
    "olmo2": {"hidden_size": 44, "num_attention_heads": 2, "rope_theta": 5e5},
}

CONFIGS = {
    name: {"model_type": name.split(",")[0], **COMMON, **changes}
    for name, changes in CHANGES.items()
}
