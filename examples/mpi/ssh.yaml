# Two Open MPI ranks train one model. As a v2beta1 job, it starts them over ssh.
# Each worker has the data for one weight only, so the whole model is right only if
# the gradients were shared.
# It needs a cluster: only the workers have the program, and the sandbox would look for it in the
# launcher's volumes. examples/trainjob/mpi.yaml runs in the sandbox.
apiVersion: v1
kind: ConfigMap
metadata:
  name: mpi-ssh-example
data:
  train.c: |
    #include <math.h>
    #include <mpi.h>
    #include <stdio.h>
    #include <string.h>

    int main(int argc, char **argv) {
      int rank, size;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Comm_size(MPI_COMM_WORLD, &size);
      if (size < 2) MPI_Abort(MPI_COMM_WORLD, 1);

      // Each rank must have a pod of its own.
      char host[MPI_MAX_PROCESSOR_NAME] = "", hosts[size][MPI_MAX_PROCESSOR_NAME];
      int length;
      MPI_Get_processor_name(host, &length);
      MPI_Allgather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, MPI_COMM_WORLD);
      for (int i = 0; i < rank; i++)
        if (!strcmp(hosts[i], host)) MPI_Abort(MPI_COMM_WORLD, 1);

      double weights[size], gradient[size];
      for (int i = 0; i < size; i++) weights[i] = 0;
      for (int step = 0; step < 20; step++) {
        for (int i = 0; i < size; i++) gradient[i] = i == rank ? 2 * (weights[i] - (i + 1)) : 0;
        MPI_Allreduce(MPI_IN_PLACE, gradient, size, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < size; i++) weights[i] -= 0.25 * gradient[i];
      }
      for (int i = 0; i < size; i++)
        if (fabs(weights[i] - (i + 1)) > 1e-3) MPI_Abort(MPI_COMM_WORLD, 1);

      printf("rank %d of %d learned from every replica on %s\n", rank, size, host);
      return MPI_Finalize();
    }
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi-ssh-example
spec:
  slotsPerWorker: 1
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running  # the workers never exit by themselves
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: mpi
              image: docker.io/mpioperator/openmpi:v0.6.0
              command: [mpirun, --allow-run-as-root, --bind-to, none, /build/train]
    Worker:
      replicas: 2
      template:
        spec:
          initContainers:
            - name: build
              image: docker.io/mpioperator/openmpi-builder:v0.6.0
              command: [mpicc, -o, /build/train, /example/train.c]
              volumeMounts:
                - {name: script, mountPath: /example}
                - {name: build, mountPath: /build}
          containers:
            - name: mpi
              image: docker.io/mpioperator/openmpi:v0.6.0
              readinessProbe: {tcpSocket: {port: 2222}, periodSeconds: 2}  # the image's sshd
              volumeMounts:
                - {name: build, mountPath: /build}
          volumes:
            - {name: script, configMap: {name: mpi-ssh-example}}
            - {name: build, emptyDir: {}}
