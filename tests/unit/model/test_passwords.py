import pytest

from tests.support.world import World, pytorch
from training_operator.model.passwords import mask_passwords


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://me:hunter2@db:5432/x", "postgres://me:***@db:5432/x"),
        ("'redis://:p@ss@cache' and me@example.com", "'redis://:***@cache' and me@example.com"),
        ("s3://AKIA:wJal/K7+MD@bucket/key", "s3://AKIA:***@bucket/key"),
        (f"https://ghp_{'a1' * 15}@example.com/x", "https://***@example.com/x"),
        ("https://b/k?X-Amz-Signature=f00d&part=1", "https://b/k?X-Amz-Signature=***&part=1"),
        ("Server=db;Password=hunter2;Port=1", "Server=db;Password=***;Port=1"),
        (f"Authorization: Bearer {'x' * 30}", "Authorization: Bearer ***"),
        ("host=db password=hunter2 port=1", "host=db password=*** port=1"),
        ("f(api_key='a b', HF_TOKEN=hf_1x, n=1)", "f(api_key='***', HF_TOKEN=***, n=1)"),
        ('{"passwd": "it\'s", "user": "me"}', '{"passwd": "***", "user": "me"}'),
        ("Authorization: Basic Ym9iOng=", "Authorization: Basic ***"),
        ("{'Authorization': 'Bearer abc'}", "{'Authorization': 'Bearer ***'}"),
        ("unexpected token: foo, pad_token=None, eos_token='</s>', unk_token=UNK", None),
        ("login(token=args.token, password=None, secret='') if token==1", None),
        ("password=${DB_PASS} max_tokens=512 use_auth_token=True", None),
        ("http://host:8080/user@example.com", None),
        ("ssh://git@example.com/repo, image@sha256:00, token=5, ?max_tokens=9", None),
    ],
)
def test_passwords_are_masked_and_nothing_else(text, masked):
    assert mask_passwords(text) == (masked or text)
    assert mask_passwords(masked or text) == (masked or text)


def test_a_password_is_masked_before_a_long_message_is_cut_through_it():
    message = f"{'x' * 490} mysql://me:{'hunter2' * 10}@db {'y' * 900}"
    world = World(pytorch(policy="Never")).start().exit("j-master-0", 3, message=message).settle()
    assert "mysql://me:***" in world.status["lastFailure"]["message"]
    assert "hunter" not in str((world.status, world.events))
