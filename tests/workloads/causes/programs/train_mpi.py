import faults
from mpi4py import MPI


@faults.habit
def logs_and_aborts(main):
    try:
        faults.logs_and_exits(main)
    except SystemExit:
        MPI.COMM_WORLD.Abort(1)


def main():
    for step in faults.STEPS:
        faults.strike(MPI.COMM_WORLD.rank, step)
        print(f"step {step} loss {MPI.COMM_WORLD.allreduce(1 / step):.3f}", flush=True)


faults.run(main)
