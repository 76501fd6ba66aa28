apiVersion: 1
providers:
  - { name: Rienda, folder: Rienda, type: file, options: { path: /etc/grafana/dashboards } }
