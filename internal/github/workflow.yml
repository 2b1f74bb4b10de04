# Plans each pull request, and deploys each merge in waves of dependencies.
# Written by `firstgo init github`, and yours to edit.
name: @NAME@

on:
  pull_request:
    branches: [@BRANCH@]
  push:
    branches: [@BRANCH@]

permissions:
  contents: read
  id-token: write

# A run is never cancelled half way. One that is dropped from the queue loses
# nothing, since the next deploys all that differs from what was last deployed.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: false

env:
  ENVIRONMENT: @ENVIRONMENT@
  REGION: @REGION@
  PLAN_ROLE: @PLAN_ROLE@
  DEPLOY_ROLE: @DEPLOY_ROLE@

defaults:
  run:
    shell: bash
    working-directory: @DIR@

jobs:
  plan:
    # A fork gets no credentials.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
@SETUP_PLAN@
      - name: Plan
        id: plan
        run: firstgo plan ${ENVIRONMENT:+"--env=$ENVIRONMENT"} --since="origin/$GITHUB_BASE_REF" --markdown="$RUNNER_TEMP/plan.md"
      - name: Comment
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARKER: @MARKER@
        run: |
          { printf '%s\n\n' "$MARKER"; cat "$RUNNER_TEMP/plan.md"; } > "$RUNNER_TEMP/comment.md"
          issues="repos/$GITHUB_REPOSITORY/issues"
          id=$(gh api --paginate "$issues/$NUMBER/comments" \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id' | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$RUNNER_TEMP/comment.md"
          else
            gh api --silent "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/comment.md"
          fi

  affected:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    # GitHub blanks an output that looks like a secret. That must fail its wave,
    # so a wave with nothing to do is "none" rather than empty.
    outputs:
@OUTPUTS@
    steps:
@SETUP_DEPLOY@
      - name: Find what differs from what is deployed
        id: units
        run: firstgo affected ${ENVIRONMENT:+"--env=$ENVIRONMENT"} --base=deployed --dependents --format=github --waves=@WAVES@ >> "$GITHUB_OUTPUT"
