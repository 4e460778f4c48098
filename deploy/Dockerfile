# From the repository's root: docker build -f deploy/Dockerfile -t deskhand .
FROM python:3.11-slim-bookworm

# Debian keeps only the newest Chromium, so a pinned version would soon be gone.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium-headless-shell fonts-liberation tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home deskhand

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY deskhand deskhand
RUN pip install --no-cache-dir --constraint constraints.txt .

COPY playbooks /playbooks
ENV DESKHAND_HOME=/home/deskhand/state DESKHAND_PLAYBOOKS=/playbooks PYTHONUNBUFFERED=1

# Deskhand turns Chromium's sandbox on for every user but root, and does not start a browser without it.
USER 10001
WORKDIR /home/deskhand
EXPOSE 8420
ENTRYPOINT ["tini", "--", "deskhand"]
CMD ["worker", "--host", "0.0.0.0", "--port", "8420"]
