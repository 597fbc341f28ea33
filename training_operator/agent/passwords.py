"""In a pod, model/passwords.py takes this file's place, beside protocol.py."""

from training_operator.model.passwords import MAX_FILE_BYTES as MAX_FILE_BYTES
from training_operator.model.passwords import mask_secrets as mask_secrets
from training_operator.model.passwords import names_by_value as names_by_value
