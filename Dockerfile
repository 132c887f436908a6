FROM python:3.11-slim

# "[gpu]" adds spconv.
ARG EXTRAS=""
COPY pyproject.toml constraints.txt README.md /src/
COPY app /src/app
COPY workers /src/workers
COPY migrations /src/migrations
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src${EXTRAS}" \
    && useradd --create-home --uid 10001 nextlabel

USER nextlabel
WORKDIR /home/nextlabel
CMD ["nextlabel", "serve"]
