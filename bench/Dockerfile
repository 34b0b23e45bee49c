# The peer: the box's contents, as a careful team would write them in a
# Dockerfile. Each ARG stands just before its use, so that a change of one
# redoes only the steps from there on.
ARG BASE
FROM ${BASE}

ARG APT_PACKAGES
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${APT_PACKAGES} \
 && rm -rf /var/lib/apt/lists/*

ARG PIP_INDEX_URL
ARG UV_VERSION
RUN python3 -m pip install --no-cache-dir --disable-pip-version-check --target /opt/uv "uv==${UV_VERSION}"

COPY requirements.txt /tmp/
RUN python3 -m venv /opt/devtools \
 && /opt/devtools/bin/pip install --no-cache-dir --disable-pip-version-check --no-deps -r /tmp/requirements.txt

ARG OPENCODE_URL
ARG OPENCODE_VERSION
RUN curl -fsSL "${OPENCODE_URL}" | tar -xz -C /usr/local/bin --strip-components=2 package/bin/opencode \
 && test "$(HOME=/tmp/check TMPDIR=/tmp/check opencode --version)" = "${OPENCODE_VERSION}" \
 && rm -rf /tmp/check \
 && useradd --uid 1000 --create-home box

COPY rootfs/ /
COPY harness/ /opt/opencode-harness/
RUN HOME=/home/box bash /opt/opencode-harness/install.sh

ENV PATH=/opt/devtools/bin:/opt/uv/bin:${PATH}
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/local/libexec/boxbuild/entrypoint"]
CMD ["opencode"]
