# Two TensorFlow workers train one model with MultiWorkerMirroredStrategy.
# Each worker has the data for one weight only, so the whole model is right only if
# the gradients were shared.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tensorflow-example
data:
  train.py: |
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()  # reads TF_CONFIG
    rank, size = strategy.cluster_resolver.task_id, strategy.num_replicas_in_sync
    assert size > 1, "this worker has no peers"

    target = tf.range(1.0, size + 1)
    with strategy.scope():
        weights = tf.Variable(tf.zeros(size), aggregation=tf.VariableAggregation.SUM)


    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.one_hot(rank, size) * (weights - target) ** 2)
        weights.assign_sub(0.25 * tape.gradient(loss, weights))  # summed over the workers


    train = tf.function(lambda: strategy.run(step))
    for _ in range(20):
        train()

    tf.debugging.assert_near(weights.read_value(), target, atol=1e-3)
    print(f"rank {rank} of {size} learned from every replica", flush=True)
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tensorflow-example
spec:
  successPolicy: AllWorkers
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: docker.io/tensorflow/tensorflow:2.20.0
              command: [python, /example/train.py]
              volumeMounts:
                - {name: script, mountPath: /example}
          volumes:
            - {name: script, configMap: {name: tensorflow-example}}
