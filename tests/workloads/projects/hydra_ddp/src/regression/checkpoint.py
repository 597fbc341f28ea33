import torch


def save(directory, steps, model, optimizer):
    directory.mkdir(parents=True, exist_ok=True)
    state = {"steps": steps, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, directory / f"step_{steps:06d}.pt")


def resume(directory, model, optimizer):
    """Loads the latest checkpoint, if there is one, and returns the steps taken so far."""
    paths = sorted(directory.glob("step_*.pt"))
    if not paths:
        return 0
    state = torch.load(paths[-1], map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["steps"]
