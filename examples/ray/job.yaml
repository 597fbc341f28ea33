# A job of the kind that ray_job.py declares. From the project's root:
#
#     training-operator render --plugin examples/ray/ray_job.py examples/ray/job.yaml
#
# It needs a cluster. In the sandbox a pod's address is also its localhost, and Ray binds to both.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ray-example-bootstrap
data:
  # Without this file the head asks the clouds' metadata servers where it runs, even with
  # --disable-usage-stats.
  config: "{}"
---
apiVersion: example.com/v1
kind: RayJob
metadata:
  name: ray-example
spec:
  entrypoint:
    - python
    - -c
    - |
      import socket
      import ray

      @ray.remote
      def squares(numbers):
          return socket.gethostname(), sum(number**2 for number in numbers)

      ray.init()
      total = 0
      for group, numbers in {"small": range(10), "large": range(10, 100)}.items():
          host, part = ray.get(squares.options(resources={group: 1}).remote(numbers))
          print(f"the group {group} computed on {host}")
          total += part
      print("the sum of squares is", total)
  runPolicy:
    backoffLimit: 6
    cleanPodPolicy: Running  # the head and the workers never exit by themselves
  replicaSpecs:
    Submitter:
      template:
        spec:
          containers:
            - name: ray
              image: &image docker.io/rayproject/ray:2.52.1
    Head:
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: ray
              image: *image
              args:
                - --num-cpus=0
                - --object-store-memory=100000000
                - --disable-usage-stats
              env:
                - {name: HOME, value: /tmp}
                # On a busy node the dashboard takes longer to start than Ray allows by default.
                - {name: RAY_DASHBOARD_STARTUP_TIMEOUT_S, value: "300"}
                - {name: RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT, value: "300"}
              volumeMounts:
                - {name: bootstrap, subPath: config, mountPath: /tmp/ray_bootstrap_config.yaml}
          volumes:
            - {name: bootstrap, configMap: {name: ray-example-bootstrap}}
    # Any other role is a group of workers.
    small:
      template:
        spec:
          containers:
            - name: ray
              image: *image
              args: [--num-cpus=1, --object-store-memory=100000000]
    large:
      template:
        spec:
          containers:
            - name: ray
              image: *image
              args: [--num-cpus=2, --object-store-memory=200000000]
