import msgspec

from training_operator.kube.objects import Object


def child(*owners):
    metadata = {"ownerReferences": [{"name": "job", "uid": uid} for uid in owners]}
    return msgspec.json.decode(msgspec.json.encode({"metadata": metadata}), type=Object).metadata


def test_siblings_share_their_owner_reference_and_others_keep_theirs():
    first, other, both, second = child("a"), child("b"), child("a", "b"), child("a")
    assert first.owner_references is second.owner_references
    assert [each.uid for each in other.owner_references] == ["b"]
    assert [each.uid for each in both.owner_references] == ["a", "b"]
