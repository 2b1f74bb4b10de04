
  @WAVE@:
    name: ${{ matrix.name || '@WAVE@' }}
    needs: [@NEEDS@]
    if: needs.affected.outputs.@WAVE@ != 'none'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.affected.outputs.@WAVE@) }}
    steps:
@SETUP_DEPLOY@
      - name: Deploy
        env:
          UNITS: ${{ toJSON(matrix.units) }} # through the environment, so that no name is run as shell code
        run: |
          mapfile -d '' -t units < <(jq -j '.[] + "\u0000"' <<< "$UNITS")
          exec firstgo deploy ${ENVIRONMENT:+"--env=$ENVIRONMENT"} --yes -- "${units[@]:?}"
