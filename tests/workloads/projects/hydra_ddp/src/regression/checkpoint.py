import torch


def save(directory, epoch, model, optimizer):
    directory.mkdir(parents=True, exist_ok=True)
    state = {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, directory / f"epoch_{epoch:03d}.pt")


def resume(directory, model, optimizer):
    """Loads the latest checkpoint, if there is one, and returns the next epoch."""
    paths = sorted(directory.glob("epoch_*.pt"))
    if not paths:
        return 0
    state = torch.load(paths[-1], map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["epoch"] + 1
