global:
  scrape_interval: 5s

scrape_configs:
  - job_name: onehop
    # /metrics needs the read key when the server has one. Compose writes it to this file.
    authorization:
      credentials_file: read-key
    static_configs:
      - targets: ["onehop:8000"]
    # Each replica is scraped directly, since one asked through the balancer reports only on itself.
    dns_sd_configs:
      - { names: [replica], type: A, port: 8000 }
