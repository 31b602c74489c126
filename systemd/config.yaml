# A vehicle's settings. The project's config.yaml lists the others.
surveys: /var/lib/crackline/surveys
sockets: /run/crackline

camera:
  serial: null               # Required.

gnss:
  source: null               # Such as /dev/serial/by-id/...
