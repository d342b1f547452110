ignition:
  timeouts: {http_response_headers: 20, http_total: 600}
  security:
    tls:
      certificate_authorities:
        - source: https://files.test/ca.pem
storage:
  disks:
    - device: /dev/sdd
      wipe_table: true
      partitions:
        - {label: fast, number: 1, size: 2GiB, start: 1MB, type_guid: raid_partition}
        - {guid: 11111111-2222-3333-4444-555555555555, size: 0}
  raid:
    - {name: pair, level: raid1, devices: [/dev/sde, /dev/sdf], spares: 0, options: [--verbose]}
  filesystems:
    - name: oem
      mount: {device: /dev/disk/by-label/OEM, format: btrfs, label: OEM}
    - mount:
        device: /dev/md/pair
        format: xfs
        uuid: 11111111-2222-3333-4444-666666666666
        create: {force: true, options: [-f]}
  files:
    - {path: /grub.cfg, filesystem: oem, append: true, contents: {inline: "set a=b\n"}}
    - {path: /etc/replaced, filesystem: root, mode: 0600, contents: {inline: theirs}}
    - {path: /etc/grown, append: true, contents: {inline: three}}
    - {path: /etc/empty, user: {id: 500}, group: {name: core}, overwrite: false}
    - {path: /etc/binary, mode: 420, contents: {inline: !!binary /wA=}}
    - path: /opt/remote
      contents:
        remote:
          url: https://files.test/a.gz
          compression: gzip
          verification:
            hash:
              function: sha512
              sum: "cf83e1357eefb8bdf1542850d66d8007d620e4050b5715dc83f4a921d36ce9ce\
                47d0d13c5d85f2b0ff8318d2877eec2f63b931bd47417a81a538327af927da3e"
  directories:
    - {path: /opt/folder/, mode: 0700}
  links:
    - {path: /etc/linked, target: /opt/remote, hard: false, overwrite: true}
systemd:
  units:
    - name: kubeadm.service
      dropins:
        - {name: 10-order.conf, contents: "[Unit]\nAfter=containerd.service\n"}
    - {name: locksmithd.service, mask: yes}
    - {name: a.service, enable: true, contents: "[Install]\nWantedBy=multi-user.target\n"}
networkd:
  units:
    - name: 10-eth.network
      contents: "[Match]\nName=eth1\n"
      dropins:
        - {name: mtu.conf, contents: "[Link]\nMTUBytes=1400\n"}
passwd:
  users:
    - {name: ann, groups: [docker, wheel], uid: 1500, no_log_init: true, system: false}
    - {name: bob, no_create_home: true, no_user_group: true, primary_group: staff}
  groups:
    - {name: staff, gid: 1600, password_hash: "*", system: true}
update: {group: stable, server: "https://updates.test/v1"}
locksmith: {reboot_strategy: off, window_start: "Thu 04:00", window_length: 1h}
