# Builds the image for every change, and publishes it for a tag such as v0.3.0.
name: Image

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag training-operator .
      - name: Start it as a pod would
        run: docker run --rm --read-only --cap-drop=ALL --network=none training-operator --version
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: test "$(docker run --rm training-operator --version)" = "training-operator ${GITHUB_REF_NAME#v}"

  test:
    if: github.ref_type == 'tag'
    uses: ./.github/workflows/test.yaml

  publish:
    if: github.ref_type == 'tag'
    needs: [build, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    permissions:
      contents: read
      packages: write
      id-token: write  # The signature names this workflow, so there is no key to keep.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: names
        uses: docker/metadata-action@v5
        with:
          images: ghcr.io/${{ github.repository }}
          tags: type=pep440,pattern={{version}}
          flavor: latest=false
      - uses: sigstore/cosign-installer@v3
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ steps.names.outputs.tags }}
          labels: ${{ steps.names.outputs.labels }}
          sbom: true
          provenance: mode=max
      - name: Sign the index, which covers both platforms, the SBOMs and the provenance
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: cosign sign --yes "ghcr.io/${GITHUB_REPOSITORY,,}@${DIGEST}"
