- semver: 0.1.0-1
  date: 2026-12-25T00:00:00Z
  packager: The Davit project <davit-project@users.noreply.github.com>
  deb:
    urgency: medium
    distributions: [unstable]
  changes:
    - note: First release.
