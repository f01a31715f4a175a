# Machines that you already have, each with streamproc[ray] installed in /opt/streamproc:
#   ray up deploy/ray-cluster.yaml
#   ray exec deploy/ray-cluster.yaml '/opt/streamproc/bin/streamproc run /etc/streamproc/pipeline.toml --ray auto'
# Ray runs any code that reaches it. Keep it on a private network, and give every machine the same
# token (`ray get-auth-token --generate`) in ~/.ray/auth_token.
cluster_name: streamproc
provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: streamproc
min_workers: 2
max_workers: 2
setup_commands: []
head_start_ray_commands:
  - /opt/streamproc/bin/ray stop
  - >-
    /opt/streamproc/bin/ray start --head --port=6379 --disable-usage-stats
    --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - /opt/streamproc/bin/ray stop
  - /opt/streamproc/bin/ray start --address=$RAY_HEAD_IP:6379
