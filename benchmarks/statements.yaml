# What the nine abstracts assert, in this project's words. The split is model-labelled, and the numbers are fixed:
# a claim names one with `statement`. `untested` is a part that no claim covers, which keeps a statement open.
# `model` is what is tested, `departs` is how its recipe differs from the paper's, and `note` is anything else that a reader needs.
latent-memorization:
  1:
    says: Many complex sequences that were seen once stay memorised as training goes on.
    note: The share that is reproduced falls here. The authors' count stays level, but most of it was reproduced before exposure, so that test is shown and not counted.
    <<: &canaries
      model: A transformer of two layers and width 128
      departs: Planted canaries with targets of 8 tokens, not rows of the Pile in Pythia-1B. Their tokens occur nowhere else, and without that the effect is gone.
  2: {says: A hidden sequence can surface later without being seen again., <<: *canaries}
  3:
    says: Memorised sequences can be hidden at the final checkpoint and still be recovered.
    note: The size of the noise and the number of draws were raised in pilots. The best draw is picked by the true target.
    <<: *canaries
  4:
    says: Noise in the weights brings latent sequences out.
    note: In pilots, sampling at a low temperature brought out as many or more.
    <<: *canaries
  5:
    says: Cross-entropy picks out the latent sequences with high accuracy.
    untested: No fair test exists yet, because every canary here leaves a trace, and most of the paper's sequences leave none.
    note: In pilots it told latent canaries from unseen ones perfectly, and from those that are never reproduced poorly (an AUC near 0.7).
    <<: *canaries
shattering:
  6:
    says: A transformer takes on the structure of the graph that it learns.
    <<: &rings
      model: A transformer of two layers and width 24
      departs: 96 entities, not 2,048, and 10,000 updates of 64, not 150,000 of 256. The paper's edited block and token are unknown.
  7:
    says: An edit affects entities other than its target.
    note: The test reads their answers. It does not show that the harm is particular to edits.
    <<: *rings
  8:
    says: An edit distorts the structure that the model has learnt.
    note: In pilots the ring was distorted, but as much by a misdirected update of the same size.
    <<: *rings
  9: {says: That shattering costs both recall and reasoning., <<: *rings}
  10:
    says: The same happens in a pretrained Llama.
    note: The tests cover harm to the other months, their geometry, and general ability, which is the harm that the paper measures. The intervals are over months.
    model: SmolLM2-135M, which has Llama's architecture
    departs: One ROME edit at a time, not MEMIT in Llama 3 8B. The cross-entropy of model-written prose stands for MMLU-Redux.
  11:
    says: The same happens in a pretrained Mamba.
    untested: It was not run, because no pretrained Mamba could be downloaded.
stepwise:
  12:
    says: Writing the steps beats answering at once.
    <<: &stepwise
      model: A transformer of two layers and width 64
      departs: Graphs of 100 nodes, not 200. At most 2,500 updates, not 40,000, with the loss on the completion alone.
  13:
    says: That gap comes from the structure of the training data.
    untested: No fair test exists yet, because a rule that looks at start and goal apart answers most of the test pairs.
    <<: *stepwise
  14: {says: Temperature trades accuracy for diversity., <<: *stepwise}
  15: {says: The model prefers short paths., note: The paper's baseline is unknown. Ours is the true paths of the same pairs., <<: *stepwise}
  16: {says: Exemplars in the context let it compose new paths., <<: *stepwise}
  17: {says: It favours the exemplars that come first., <<: *stepwise}
compositional:
  18:
    says: A few compositions teach exponentially or combinatorially many.
    <<: &compositional
      model: A transformer of one or two layers and width 64
      departs: Strings of 3, not 6. At most 1,800 updates of 32, where the paper has 12 layers and 19,500 updates of 512.
  19: {says: Writing the intermediate outputs helps a model to compose., <<: *compositional}
  20: {says: A bias in the order of the training data makes some compositions fail., <<: *compositional}
  21:
    says: Attention selects the function, and the MLP applies it.
    note: With one layer, nothing but attention could bring the function to the position.
    <<: *compositional
self-supervised-grids:
  22:
    says: Grid cells can arise with no position targets.
    note: '"Can" is read as in at least a quarter of the seeds.'
    <<: &walkers
      model: The paper's recurrent network and four losses, with 48 units
      departs: Walks go on from batch to batch, with SOAP, weight decay and a falling capacity weight. 12,000 updates, where the paper has 128 units and 2,000,000.
  23:
    says: Several modules of them can emerge.
    note: The test asks for two hexagonal modules in a quarter of the seeds, so a miss does not show that they never emerge. In pilots, several lattices of other shapes did.
    <<: *walkers
  24:
    says: The networks generalise well outside their training distribution.
    note: Under 1% of the training states lie as far out as the test. The size was chosen in pilots, where 32 units failed.
    <<: *walkers
mod-cog:
  25:
    says: A fixed local mask works with as few as 4% of the synapses.
    note: It meets a dense network only after 1,500 updates, when both are half trained.
    model: A ReLU RNN of 256 or 324 units
    departs: 4% is 9 or 13 inputs a unit, where the paper's 2,500 units have 113. Corrected tasks, trials from rest, and clipped gradients.
  26:
    says: "A small pool of autapses solves the 20 standard tasks, in a way that can be understood."
    model: 256 ReLU autapses
    departs: Corrected tasks, trials from rest, clipped gradients, and self-weights that start spread from 0 to 0.9.
  27:
    says: Mod-Cog has up to 126 tasks, where the standard set has 20.
    note: The abstract says 132, or about seven times as many. That is an erratum, since the authors' repository removed a repeat and changed the number to 126.
    model: The task generator, with no network
    departs: Corrected tasks. In the published code some of the 126 are alike, since `go` is `dlygo`.
  28:
    says: The added tasks need richer networks than autapses.
    model: ReLU RNNs of 144 or 256 units
    departs: Corrected tasks, 82 or 5 of them, with trials from rest and clipped gradients.
  29:
    says: They need continuous attractor dynamics.
    note: The tests show that a network which solves the interval reaches has such dynamics, and not that nothing else could. What the paper measured is unknown.
    model: A dense ReLU RNN of 144 units
    departs: Five of the published tasks, for 2,500 updates, with trials from rest and clipped gradients.
  30:
    says: "At its best sparsity, a local network learns faster than a dense one, and from less data."
    note: The mask and the rates were fixed in pilots. With no clipping, autapses beat the dense network too.
    model: A ReLU RNN of 324 units
    departs: The first 1,500 updates, where the paper has 2,500 units and 10,000. Corrected tasks, and trials from rest.
no-free-lunch:
  31:
    says: "Across architectures and optimizers, path integration alone makes no grid cells."
    model: RNNs of 48 units, with four cells, four activations and three optimizers
    departs: 600 updates of walks of 8 steps, where the paper has 1,024 units and 200,000 updates of 20. Rescaled inputs.
  32:
    says: Grid cells can owe more to choices of implementation than to the task.
    note: In pilots, the paper's fragility to a centimetre of field width did not appear. It is not counted.
    <<: &integrator
      model: A ReLU RNN of 256 units
      departs: 2,000 updates of walks of 8 steps, where the paper has 1,024 units and 200,000 updates of 20. Rescaled inputs.
  33:
    says: A model may give no new prediction. Its grid period follows a width that the modeller chose, and it has only one module.
    note: The tests bear on those two findings. No test could show that a model predicts nothing.
    <<: *integrator
recursive-crp:
  34:
    says: A recursion gives online inference under the Chinese restaurant process.
    note: The exact checks are of the prior.
    <<: &filter {model: The recursive filter, departs: Slots of negligible weight are dropped.}
  35: {says: It takes quasilinear time and logarithmic space., note: Dropping those slots is this project's addition., <<: *filter}
  36:
    says: Its scores are comparable to those of MCMC and variational Bayes, in a fraction of their time.
    note: Comparable means within 0.1 of the best AMI. The values show that the filter is the lower one.
    <<: &rivals
      model: The recursive filter
      departs: Collapsed Gibbs stands for the paper's weaker HMC, and scikit-learn's digits for Omniglot.
  37:
    says: Its scores are comparable to those of DP-means.
    note: It is slower than online DP-means, as the paper's own figure shows.
    <<: *rivals
ibl:
  38:
    says: The network's behaviour is close to Bayesian.
    <<: &ibl
      model: An RNN of 50 tanh units
      departs: 1,000 updates of 32 streams at a rate of 0.1, not 100,001 single episodes at 0.001.
  39: {says: Its two beliefs lie in a plane., note: The paper's measure covers only the belief in the block., <<: *ibl}
  40: {says: That geometry couples the two inferences., note: The tests bear on the coupling and not on its cause., <<: *ibl}
  41: {says: RADD gives a small model that is faithful and can be read., <<: *ibl}
