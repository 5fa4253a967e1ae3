import numpy as np
from dataclasses import replace
from .views import *
from .features import *
from .search import *
from .em import *
from .order import *
from ..measures import *
from ..progress import silent
def run(data,centre=None,seed=0,truth=None):
    views=condition(data)
    c=None if centre is None else views.from_detector(centre)
    f=around_centroids(views,c)
    u=np.flatnonzero(views.usable)
    ordered=plainly_in_order(f.of_views(u))
    rng=np.random.default_rng(seed)
    sub=np.sort(rng.choice(u,min(len(u),400),replace=False))
    def finish(f,cands):
        fs=f.of_views(sub);a=cands[0].angles
        pts=Points.of_views(fs,np.deg2rad(a));cv=straighten(fs,pts.pooled(360),1)[1]
        fu=f.of_views(u);post=expect(fu,cv,360,angle_density(pts,360),outliers=True)
        if len(sub)==len(u): return converge(fu,pts,20,1440,a if ordered else None)
        return converge(fu,post.points(fu),20,1440,np.interp(u,sub,np.unwrap(a,period=360)) if ordered else None)
    cands=search(f.of_views(sub),[],ordered,seed,silent)
    sol=finish(f,cands);a=sol.posterior.angles()
    info={'c':[(k.origin,round(k.evidence-cands[0].evidence)) for k in cands],'F':len(f.orders),'ord':ordered}
    shake=sol.curve.residual[0]
    if c is None: c=(sol.curve.coefficients[0,0]+f.means[0])*views.centroid_noise
    R=reach(views.sinograms[0,u],c,views.noise[0])*1.02+.5
    info.update(centre=round(views.to_detector(c),2),shake=round(shake,1),res=round(np.median(sol.curve.residual),1),cn=round(views.centroid_noise/views.radius,4))
    if shake<2 and R<1.6*views.radius and 0<c<views.sinograms.shape[2]:
        f=around_axis(views,c,R);cands=[Candidate(a[np.searchsorted(u,sub)],0)]
        if views.centroid_noise>.008*views.radius: cands=search(f.of_views(sub),[cands[0].angles],ordered,seed+1,silent)
        sol=finish(f,cands);a=sol.posterior.angles()
    out=np.zeros(len(data));out[u]=a
    if truth is not None:
        fu=f.of_views(u);k=np.isfinite(truth[u]);t=converge(fu,Points.of_views(fu.of_views(k),np.deg2rad(truth[u][k])),20,1440,truth[u] if ordered else None)
        from ..metrics import angle_error
        info['fromtruth']=(round(angle_error(t.posterior.angles()[k],truth[u][k]).median,2),round(t.posterior.evidence-sol.posterior.evidence))
    info['unc']=round(float(np.rad2deg(np.median(sol.warp.uncertainty(np.deg2rad(a))))),2)
    return out,info
