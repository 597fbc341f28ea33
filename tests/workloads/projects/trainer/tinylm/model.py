from transformers import AutoConfig, AutoModelForCausalLM


def build_model(config):
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(**config))
