version: 1
cpu: {partition: short, time: "4:00:00", mem: 6G}
gpu: {partition: gpu, gres: "gpu:a100", cpus-per-task: 8, exclusive: true}
setup: [module load cuda]
jobs: 20
job_minutes: 5
training_cores: 4
retries: 2
