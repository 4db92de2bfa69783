# This recipe's training config. Keys that you add here take the place of those in its base.
base: ../../../../conf/train_avsr.yaml
