# For --scheduler: workers as Slurm jobs, through dask-jobqueue. Besides `jobs`, the keys are SLURMCluster's.
jobs: 2
cores: 1  # of each job
processes: 1
memory: 4GB
walltime: "12:00:00"
log_directory: exp/slurm
# Without an interface everything stays on loopback, which suits one node only. On a cluster, name a trusted one.
interface: null
# queue: gpu
# job_extra_directives: [--gres=gpu:1]
