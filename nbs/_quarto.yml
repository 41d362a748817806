project:
  type: website
  output-dir: _docs
  resources:
    - tutorials/reports/*.html

format:
  html:
    theme: cosmo
    from: markdown-smart  # Straight quotes, so that a value such as "auto" can be copied.
    css: styles.css
    toc: true
    toc-depth: 3
    html-math-method: mathml
    code-overflow: wrap
    grid:
      sidebar-width: 230px
      body-width: 1000px
      margin-width: 190px

website:
  title: nash_stacking
  page-navigation: true
  search: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - text: Home
        href: index.ipynb
      - section: Tutorials
        contents:
          - tutorials/first_model.ipynb
          - tutorials/your_spreadsheet.ipynb
          - tutorials/handing_over.ipynb
          - tutorials/reasons.ipynb
          - tutorials/a_study.ipynb
          - tutorials/a_number.ipynb
          - tutorials/imbalanced.ipynb
          - tutorials/leaks.ipynb
          - tutorials/your_own_learners.ipynb
          - tutorials/other_libraries.ipynb
          - cli.ipynb
      - section: The course
        contents:
          - course/game.ipynb
          - course/ascendancy.ipynb
          - course/evolution.ipynb
          - course/stacking.ipynb
          - course/swarm.ipynb
      - section: The papers, reproduced
        contents:
          - papers/game_paper.ipynb
          - papers/stack_paper.ipynb
      - benchmarks.ipynb
      - model_file.ipynb
      - section: Reference
        href: reference/index.md
        contents: reference/*.md
      - section: Internals
        href: internals.ipynb
        contents:
          - section: The game
            contents:
              - games/ascendancy.ipynb
              - games/best_response.ipynb
              - games/pooling.ipynb
              - games/base.ipynb
              - games/classification.ipynb
              - games/differential_evolution.ipynb
              - games/equilibrium.ipynb
              - games/regression.ipynb
          - section: The Nash stacks
            contents:
              - stacking/nash/blend.ipynb
              - stacking/nash/conformal.ipynb
              - stacking/nash/fit_summary.ipynb
              - stacking/nash/repeats.ipynb
              - stacking/nash/base.ipynb
              - stacking/nash/classifier.ipynb
              - stacking/nash/regressor.ipynb
          - section: Particle swarm optimization
            contents:
              - pso/swarm.ipynb
              - pso/search.ipynb
          - section: The multi-level stack
            contents:
              - stacking/multilevel/levels.ipynb
              - stacking/multilevel/meta_features.ipynb
              - stacking/multilevel/final_estimators.ipynb
              - stacking/multilevel/paper_columns.ipynb
              - stacking/multilevel/presets.ipynb
              - stacking/multilevel/classifier.ipynb
              - stacking/multilevel/screening.ipynb
          - section: Base classes of the stacks
            contents:
              - stacking/baseline_row.ipynb
              - stacking/row_hashes.ipynb
              - stacking/training_summary.ipynb
              - stacking/base.ipynb
              - stacking/classifier.ipynb
          - section: Cross-fitting
            contents:
              - cross_fitting/adapters.ipynb
              - cross_fitting/calibration.ipynb
              - cross_fitting/folds.ipynb
              - cross_fitting/parallel.ipynb
              - cross_fitting/specs.ipynb
              - cross_fitting/fold_model.ipynb
              - cross_fitting/jobs.ipynb
              - cross_fitting/fast_paths.ipynb
              - cross_fitting/results.ipynb
              - cross_fitting/scoring.ipynb
              - cross_fitting/search_history.ipynb
              - cross_fitting/tuning.ipynb
              - cross_fitting/engine.ipynb
          - section: Learners
            contents:
              - learners/target_encoding.ipynb
              - learners/feature_engineering.ipynb
              - learners/base.ipynb
              - learners/linear.ipynb
              - learners/mlp.ipynb
              - learners/qda.ipynb
              - learners/residuals.ipynb
              - learners/tree_traversal.ipynb
              - learners/trees.ipynb
              - learners/boosting.ipynb
              - learners/forest.ipynb
              - learners/kernel.ipynb
              - learners/pairwise.ipynb
              - learners/weighted_mlp.ipynb
              - learners/pool.ipynb
          - section: Tasks
            contents:
              - tasks/output_layers.ipynb
              - tasks/base.ipynb
              - tasks/classification.ipynb
              - tasks/regression.ipynb
              - tasks/registry.ipynb
              - tasks/regression_target.ipynb
              - tasks/target.ipynb
              - tasks/dataset.ipynb
              - tasks/thresholds.ipynb
          - section: Preprocessing
            contents:
              - preprocessing/calendar.ipynb
              - preprocessing/one_hot.ipynb
              - preprocessing/resampling.ipynb
              - preprocessing/scaling.ipynb
              - preprocessing/statistics.ipynb
              - preprocessing/transformers.ipynb
          - section: Leakage detection
            contents:
              - leakage/duplicates.ipynb
              - leakage/groups.ipynb
              - leakage/identifiers.ipynb
              - leakage/text_duplicates.ipynb
          - section: Schema inference
            contents:
              - schema/cells.ipynb
              - schema/column_names.ipynb
              - schema/dates.ipynb
              - schema/numbers.ipynb
              - schema/categories.ipynb
              - schema/columns.ipynb
              - schema/labels.ipynb
              - schema/reasons.ipynb
              - schema/inference.ipynb
              - schema/text.ipynb
              - schema/table_schema.ipynb
              - schema/anomalies.ipynb
              - schema/encoded_table.ipynb
              - schema/marginalization.ipynb
          - section: Metrics
            contents:
              - metrics/classification.ipynb
              - metrics/intervals.ipynb
              - metrics/calibration.ipynb
              - metrics/regression.ipynb
              - metrics/registry.ipynb
              - metrics/decision_curve.ipynb
              - metrics/scores.ipynb
              - metrics/significance.ipynb
          - section: Solvers
            contents:
              - solvers/adam.ipynb
              - solvers/conjugate_gradient.ipynb
              - solvers/logistic.ipynb
              - solvers/ridge.ipynb
              - solvers/smo.ipynb
          - section: Serialization
            contents:
              - serialization/archive.ipynb
              - serialization/codecs.ipynb
              - serialization/classifier_state.ipynb
              - serialization/redaction.ipynb
              - serialization/regressor_state.ipynb
              - serialization/state.ipynb
              - serialization/model_file.ipynb
              - serialization/model_format.ipynb
              - serialization/trees.ipynb
              - serialization/format_v1.ipynb
          - section: Inspection
            contents:
              - inspection/links.ipynb
              - inspection/permutation.ipynb
              - inspection/shapley.ipynb
              - inspection/attributions.ipynb
              - inspection/importance.ipynb
          - section: Evaluation
            contents:
              - evaluation/subgroups.ipynb
              - evaluation/cohort.ipynb
              - evaluation/evaluators.ipynb
              - evaluation/comparison.ipynb
              - evaluation/study.ipynb
              - evaluation/baselines.ipynb
              - evaluation/external_validation.ipynb
              - evaluation/target_leakage.ipynb
              - evaluation/temporal.ipynb
              - evaluation/findings.ipynb
              - evaluation/cross_validation.ipynb
          - section: Plotting
            contents:
              - plotting/base.ipynb
              - plotting/attributions.ipynb
              - plotting/classification.ipynb
              - plotting/regression.ipynb
              - plotting/stacks.ipynb
          - section: The report
            contents:
              - report/classification_summary.ipynb
              - report/page.ipynb
              - report/checklist.ipynb
              - report/methods.ipynb
              - report/sections.ipynb
              - report/classification.ipynb
              - report/regression.ipynb
              - report/writer.ipynb
          - section: Input and output
            contents:
              - io/datasets.ipynb
              - io/predictions.ipynb
              - io/raw_table.ipynb
              - io/arff.ipynb
              - io/arrow_csv.ipynb
              - io/formats.ipynb
              - io/targets.ipynb
              - io/new_rows.ipynb
              - io/tables.ipynb
          - section: The command line
            contents:
              - cli/commands.ipynb
              - cli/inputs.ipynb
              - cli/parser.ipynb
          - section: Utilities
            contents:
              - utils/files.ipynb
              - utils/formatting.ipynb
              - utils/diagnostics.ipynb
              - utils/groups.ipynb
              - utils/jit.ipynb
              - utils/nesting.ipynb
              - utils/threads.ipynb
              - utils/validation.ipynb
