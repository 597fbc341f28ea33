_target_: regression.model.MLP
features: ${data.features}
hidden: 32
