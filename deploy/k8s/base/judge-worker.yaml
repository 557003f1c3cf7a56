# It has the judge that BAFIS_JUDGE names in bafis-settings, or else the default one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: judge-worker
  labels: {app.kubernetes.io/name: judge-worker}
spec:
  progressDeadlineSeconds: 1800
  selector:
    matchLabels: {app.kubernetes.io/name: judge-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: judge-worker}
    spec:
      terminationGracePeriodSeconds: 900 # a task is 16 images, and may first load the judge
      initContainers:
        - {name: migrate, image: bafis-metrics}
      containers:
        - name: main
          image: bafis-metrics
          args: [worker, judge]
          env:
            - name: OPENAI_API_KEY
              valueFrom:
                secretKeyRef: {name: bafis-secrets, key: OPENAI_API_KEY, optional: true}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: 4, memory: 16Gi}
