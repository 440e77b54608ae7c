global:
  scrape_interval: 5s

scrape_configs:
  - job_name: onehop
    # /metrics needs the read key when the server has one. Compose writes it to this file.
    authorization:
      credentials_file: read-key
    static_configs:
      - targets: ["onehop:8000"]
