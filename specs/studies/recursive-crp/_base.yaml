# Schaeffer, Bordelon, Khona, Pan and Fiete (2021). Each seed is a data set, or an order of one.
training: {type: stream}
analyses:
  scores: {type: cluster_scores}
figures:
  score_against_runtime: {type: scatter, of: scores.ami, against: training.cpu_seconds, color: method, log: x}
