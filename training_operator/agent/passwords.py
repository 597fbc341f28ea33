"""In a pod, model/passwords.py takes this file's place, beside protocol.py."""

from training_operator.model.passwords import mask_passwords as mask_passwords
