apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: faces-worker
spec:
  scaleTargetRef: {name: faces-worker}
  maxReplicaCount: 4 # each may open 15 connections to PostgreSQL
  triggers:
    - type: postgresql
      authenticationRef: {name: database}
      metadata:
        targetQueryValue: "20" # tasks for each pod, of up to 32 images
        query: SELECT count(*) FROM tasks WHERE queue = 'faces' AND state IN ('waiting', 'running')
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: metrics-worker
spec:
  scaleTargetRef: {name: metrics-worker}
  maxReplicaCount: 2
  triggers:
    - type: postgresql
      authenticationRef: {name: database}
      metadata:
        targetQueryValue: "1" # a task is a whole audit
        query: SELECT count(*) FROM tasks WHERE queue = 'metrics' AND state IN ('waiting', 'running')
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: judge-worker
spec:
  scaleTargetRef: {name: judge-worker}
  maxReplicaCount: 4
  triggers:
    - type: postgresql
      authenticationRef: {name: database}
      metadata:
        targetQueryValue: "25" # tasks for each pod, so that a short job loads its judge once
        query: SELECT count(*) FROM tasks WHERE queue = 'judge' AND state IN ('waiting', 'running')
