# One replica for each targetQueueSize tasks that wait. A fleet that just keeps up has no backlog, so it shrinks slowly.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: deskhand-browsers}
spec:
  scaleTargetRef: {name: deskhand-browsers}
  minReplicaCount: 1
  maxReplicaCount: 50
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Percent, value: 10, periodSeconds: 60}]}
  triggers:
    - type: temporal
      metadata: {taskQueue: deskhand-browsers, queueTypes: activity, targetQueueSize: "4"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: deskhand-runs}
spec:
  scaleTargetRef: {name: deskhand-runs}
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Percent, value: 10, periodSeconds: 60}]}
  triggers:
    - type: temporal
      metadata: {taskQueue: deskhand, queueTypes: workflow, targetQueueSize: "50"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: deskhand-models}
spec:
  scaleTargetRef: {name: deskhand-models}
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Percent, value: 10, periodSeconds: 60}]}
  triggers:
    - type: temporal
      metadata: {taskQueue: deskhand-models, queueTypes: activity, targetQueueSize: "10"}
