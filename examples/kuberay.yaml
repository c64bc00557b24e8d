# A sweep as a job on Kubernetes. It is untested, and docs/clusters.md says what it needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sweep
spec:
  entrypoint: modelsys run /project/sweep.yaml --store s3://lab/results --address auto
  shutdownAfterJobFinishes: true
  backoffLimit: 2   # A new attempt goes on from what is stored.
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: YOUR_IMAGE
              envFrom: [{secretRef: {name: bucket}}]
              resources: {limits: {cpu: "2", memory: 8Gi}}
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                envFrom: [{secretRef: {name: bucket}}]
                resources: {limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}}
