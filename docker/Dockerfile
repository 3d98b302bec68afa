# Built from the repository's root: see docs/server.md.
FROM python:3.11-slim AS build
# "cpu" leaves out CUDA's libraries. Empty takes PyTorch's default build, which has them.
ARG TORCH_BACKEND=cpu
ARG EXTRAS=serve
WORKDIR /source
COPY . .
RUN python -m pip install --no-cache-dir uv==0.14.0 \
    && python -m uv venv /opt/kgrec \
    && python -m uv pip install --python /opt/kgrec --no-cache --compile-bytecode \
        --constraints constraints.txt ${TORCH_BACKEND:+"--torch-backend=$TORCH_BACKEND"} \
        ".[$EXTRAS]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home kgrec
COPY --from=build /opt/kgrec /opt/kgrec
ENV PATH=/opt/kgrec/bin:$PATH
USER 10001
# Runs, downloads and compiled kernels all go under the user's home.
VOLUME /home/kgrec
WORKDIR /home/kgrec
ENTRYPOINT ["kgrec"]
CMD ["--help"]
