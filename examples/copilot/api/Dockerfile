# The sandbox runs no container, so this image needs no base and no program.
FROM scratch
COPY index.html /
