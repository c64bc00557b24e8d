# What the nine abstracts assert, in this project's words. The split is model-labelled, and the numbers are fixed:
# a claim names one with `statement`. `untested` is a part that no claim covers, which keeps a statement open.
# `model` is what is tested, `departs` is how its recipe differs from the paper's, and `note` is anything else that a reader needs.
latent-memorization:
  1: {says: A complex sequence that was seen once stays memorised as training goes on.}
  2: {says: A hidden sequence can surface later without being seen again.}
  3: {says: Sequences that are hidden at the final checkpoint can be recovered.}
  4: {says: Noise in the weights brings latent sequences out.}
  5: {says: Cross-entropy picks out the latent sequences.}
shattering:
  6: {says: A transformer takes on the structure of the graph that it learns.}
  7: {says: An edit reaches entities other than its target.}
  8: {says: An edit shatters the structure that the model has learnt.}
  9: {says: Shattering costs both recall and reasoning.}
  10: {says: The same happens in a pretrained Llama.}
  11: {says: The same happens in a pretrained Mamba.}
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
  22: {says: Grid cells arise with no position targets.}
  23: {says: Several modules of them can emerge.}
  24: {says: The networks generalise far beyond their training.}
mod-cog:
  25: {says: A fixed local mask works with as few as 4% of the synapses.}
  26: {says: "A small pool of autapses solves the 20 standard tasks, in a way that can be understood."}
  27:
    says: Mod-Cog has up to 132 tasks, about seven times as many.
    untested: The paper's list of 132 is not known. The rules give 126 that differ.
  28: {says: The added tasks need richer networks than autapses.}
  29: {says: They need continuous attractor dynamics.}
  30: {says: "At its best sparsity, a local network learns faster than a dense one, and from less data."}
no-free-lunch:
  31: {says: "Whatever the architecture and optimizer, path integration alone makes no grid cells."}
  32: {says: Grid cells come from choices of implementation.}
  33: {says: The models predict nothing that was not put into them.}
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
