# In the styles that such files come in.
version: v1
mig-configs:
  all-enabled:
    - &everywhere
      devices: all
      mig-enabled: true
      mig-devices: {}

  all-balanced:
    - <<: *everywhere
      device-filter: ["0x20B010DE", 0x20F110DE]
      mig-devices:
        "1g.5gb": 2
        2g.10gb: 1
        '3g.20gb': 1  # the large one
        "7g.40gb": 0
    - device-filter: "0x233010DE"
      devices: all
      mig-enabled: true
      mig-devices:
        "1g.10gb": 7

  lab:
    - devices:
        - 0
        - 5
      mig-enabled: false
    - devices: [1]
      mig-enabled: true
      mig-devices: {"7g.40gb": 1}
