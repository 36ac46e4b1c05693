"""What `--user-dir fairseq_coopgan` imports: registers every component with fairseq."""

import fairseq_coopgan.criterions.coldgan
import fairseq_coopgan.criterions.cooling
import fairseq_coopgan.criterions.gcn
import fairseq_coopgan.criterions.imitation
import fairseq_coopgan.criterions.jsd
import fairseq_coopgan.criterions.leakgan
import fairseq_coopgan.criterions.maligan
import fairseq_coopgan.criterions.optimizer
import fairseq_coopgan.criterions.rankgan
import fairseq_coopgan.criterions.seqgan
import fairseq_coopgan.models.architectures
import fairseq_coopgan.tasks.task  # noqa: F401
from fairseq_coopgan.compat import precision, training

training.apply()
precision.apply()
