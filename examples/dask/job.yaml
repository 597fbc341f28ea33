# A job of the kind that dask_job.py declares. From the project's root:
#
#     training-operator run --plugin examples/dask/dask_job.py --conda distributed examples/dask/job.yaml
apiVersion: example.com/v1
kind: DaskJob
metadata:
  name: dask-example
spec:
  threadsPerWorker: 2
  runPolicy:
    cleanPodPolicy: Running  # the scheduler and the workers never exit by themselves
  replicaSpecs:
    Scheduler:
      template:
        spec:
          containers:
            - name: dask
              image: ghcr.io/dask/dask:2025.7.0
              command: [dask, scheduler, --no-dashboard]
              env: &quiet
                - {name: DASK_LOGGING__DISTRIBUTED, value: warning}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: dask
              image: ghcr.io/dask/dask:2025.7.0
              command: [dask, worker, --no-dashboard, --no-nanny, --nthreads, $(WORKER_THREADS)]
              env: *quiet
    Driver:
      template:
        spec:
          containers:
            - name: dask
              image: ghcr.io/dask/dask:2025.7.0
              command:
                - python
                - -c
                - |
                  import os, socket
                  from distributed import Client

                  with Client(timeout=300) as client:  # reads DASK_SCHEDULER_ADDRESS
                      client.wait_for_workers(int(os.environ["WORKER_COUNT"]))
                      hosts, threads = client.run(socket.gethostname), client.nthreads()
                      for worker, host in hosts.items():
                          print(f"{host} has {threads[worker]} threads")
                      squares = client.map(lambda number: number**2, range(100))
                      print("the sum of squares is", client.submit(sum, squares).result())
